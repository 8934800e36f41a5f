omp.critical.declare @lock
omp.private {type = private} @own : i32
llvm.mlir.global internal @count(0 : i32) : i32
llvm.mlir.global internal constant @pair() : !llvm.struct<(i32, f32)> {
  %u = llvm.mlir.undef : !llvm.struct<(i32, f32)>
  %k = llvm.mlir.constant(7 : i32) : i32
  %s = llvm.insertvalue %k, %u[0] : !llvm.struct<(i32, f32)>
  llvm.return %s : !llvm.struct<(i32, f32)>
}
llvm.func @work(!llvm.ptr, i32) -> i32
llvm.func @run(%p: !llvm.ptr, %n: i32, %on: i1) -> i32 {
  %one = llvm.mlir.constant(1 : i32) : i32
  %g = llvm.mlir.addressof @count : !llvm.ptr
  %slot = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
  omp.parallel if(%on) num_threads(%n : i32) private(@own %slot -> %mine : !llvm.ptr) {
    omp.sections {
      omp.section {
        omp.task depend(taskdependout -> %p : !llvm.ptr) priority(%n : i32) {
          %r = llvm.call @work(%p, %n) : (!llvm.ptr, i32) -> i32
          omp.atomic.write %g = %r : !llvm.ptr, i32
          omp.terminator
        }
        omp.taskwait
        omp.terminator
      }
      omp.section {
        omp.critical(@lock) {
          %v = llvm.load %g : !llvm.ptr -> i32
          llvm.store %v, %mine : i32, !llvm.ptr
          omp.terminator
        }
        omp.terminator
      }
      omp.terminator
    }
    omp.wsloop schedule(dynamic = %one : i32) nowait {
      omp.simd simdlen(4) {
        omp.loop_nest (%i) : i32 = (%one) to (%n) step (%one) {
          %q = llvm.getelementptr %p[%i] : (!llvm.ptr, i32) -> !llvm.ptr, i32
          %x = llvm.cmpxchg %q, %i, %n acq_rel monotonic : !llvm.ptr, i32
          omp.yield
        }
      } {omp.composite}
    } {omp.composite}
    omp.flush(%g : !llvm.ptr)
    omp.terminator
  }
  %v = llvm.load %g : !llvm.ptr -> i32
  llvm.switch %v : i32, ^done(%v : i32) [0: ^retry, 1: ^done(%one : i32)]
^retry:
  %m = llvm.intr.smax(%v, %n) : (i32, i32) -> i32
  llvm.br ^done(%m : i32)
^done(%r: i32):
  llvm.return %r : i32
}
