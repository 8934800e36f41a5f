// LOWER: gpu-kernel-outlining
// LOWER: gpu-kernel-outlining,gpu.module(convert-scf-to-cf,convert-gpu-to-nvvm)
// LOWER: gpu-kernel-outlining,gpu.module(convert-scf-to-cf,convert-gpu-to-rocdl)
func.func @norm(%host: memref<1024xf32>, %scale: f32) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %t0 = gpu.wait async
  %x, %t1 = gpu.alloc async [%t0] () : memref<1024xf32>
  %t2 = gpu.memcpy async [%t1] %x, %host : memref<1024xf32>, memref<1024xf32>
  gpu.wait [%t2]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c8, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %base = arith.muli %bx, %sx : index
    %i = arith.addi %base, %tx : index
    %v = memref.load %x[%i] : memref<1024xf32>
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %other, %ok = gpu.shuffle xor %v, %one, %width : f32
    %sum = arith.addf %v, %other : f32
    gpu.barrier
    scf.if %ok {
      %y = arith.mulf %sum, %scale : f32
      %e = math.exp %y : f32
      memref.store %e, %x[%i] : memref<1024xf32>
    }
    gpu.terminator
  }
  gpu.memcpy %host, %x : memref<1024xf32>, memref<1024xf32>
  gpu.dealloc %x : memref<1024xf32>
  return
}
