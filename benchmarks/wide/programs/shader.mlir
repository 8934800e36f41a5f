spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.GlobalVariable @id built_in("GlobalInvocationId") : !spirv.ptr<vector<3xi32>, Input>
  spirv.GlobalVariable @buffer bind(0, 0) : !spirv.ptr<!spirv.struct<(!spirv.rtarray<f32, stride=4> [0])>, StorageBuffer>
  spirv.SpecConstant @steps = 8 : i32
  spirv.func @shade(%x: f32) -> f32 "None" {
    %s = spirv.GL.Sin %x : f32
    %y = spirv.FMul %s, %x : f32
    spirv.ReturnValue %y : f32
  }
  spirv.func @main() "None" {
    %zero = spirv.Constant 0 : i32
    %one = spirv.Constant 1 : i32
    %n = spirv.mlir.referenceof @steps : i32
    %idp = spirv.mlir.addressof @id : !spirv.ptr<vector<3xi32>, Input>
    %ids = spirv.Load "Input" %idp : vector<3xi32>
    %i = spirv.CompositeExtract %ids[0 : i32] : vector<3xi32>
    %b = spirv.mlir.addressof @buffer : !spirv.ptr<!spirv.struct<(!spirv.rtarray<f32, stride=4> [0])>, StorageBuffer>
    %p = spirv.AccessChain %b[%zero, %i] : !spirv.ptr<!spirv.struct<(!spirv.rtarray<f32, stride=4> [0])>, StorageBuffer>, i32, i32 -> !spirv.ptr<f32, StorageBuffer>
    %acc = spirv.Variable : !spirv.ptr<f32, Function>
    spirv.mlir.loop {
      spirv.Branch ^head(%zero : i32)
    ^head(%k: i32):
      %more = spirv.SLessThan %k, %n : i32
      spirv.BranchConditional %more, ^body, ^merge
    ^body:
      %v = spirv.Load "StorageBuffer" %p : f32
      %w = spirv.FunctionCall @shade(%v) : (f32) -> f32
      spirv.Store "Function" %acc, %w : f32
      spirv.Branch ^next
    ^next:
      %k1 = spirv.IAdd %k, %one : i32
      spirv.Branch ^head(%k1 : i32)
    ^merge:
      spirv.mlir.merge
    }
    spirv.ControlBarrier <Workgroup>, <Workgroup>, <AcquireRelease|WorkgroupMemory>
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main, @id
  spirv.ExecutionMode @main "LocalSize", 64, 1, 1
}
