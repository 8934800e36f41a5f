acc.private.recipe @own : memref<f32> init {
^bb0(%a: memref<f32>):
  %m = memref.alloca() : memref<f32>
  acc.yield %m : memref<f32>
}
func.func @saxpy(%x: memref<256xf32>, %y: memref<256xf32>, %t: memref<f32>, %a: f32, %on: i1, %queue: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 256 : index
  %gangs = arith.constant 8 : i32
  acc.init
  %range = acc.bounds lowerbound(%c0 : index) extent(%n : index)
  %dx = acc.copyin varPtr(%x : memref<256xf32>) bounds(%range) -> memref<256xf32>
  %dy = acc.create varPtr(%y : memref<256xf32>) -> memref<256xf32> {dataClause = #acc<data_clause acc_copyout>}
  acc.data if(%on) dataOperands(%dx, %dy : memref<256xf32>, memref<256xf32>) {
    acc.parallel async(%queue : i32) num_gangs({%gangs : i32}) vector_length(%gangs : i32) {
      acc.loop gang vector control(%i : index) = (%c0 : index) to (%n : index) step (%c1 : index) {
        %u = memref.load %dx[%i] : memref<256xf32>
        %v = arith.mulf %a, %u : f32
        memref.store %v, %dy[%i] : memref<256xf32>
        acc.atomic.update %t : memref<f32> {
        ^bb0(%old: f32):
          %new = arith.addf %old, %v : f32
          acc.yield %new : f32
        }
        acc.yield
      } attributes {independent = [#acc.device_type<none>]}
      acc.yield
    }
    acc.serial {
      acc.atomic.write %t = %a : memref<f32>, f32
      acc.yield
    }
    acc.terminator
  }
  acc.wait(%queue : i32)
  acc.copyout accPtr(%dy : memref<256xf32>) to varPtr(%y : memref<256xf32>)
  acc.shutdown
  return
}
