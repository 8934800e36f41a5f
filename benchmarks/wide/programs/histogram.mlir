// LOWER: convert-scf-to-openmp
// LOWER: async-parallel-for
// LOWER: async-parallel-for,async-to-async-runtime
// LOWER: convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts
func.func private @report(i32)
func.func @histogram(%data: memref<?xi32>, %bins: memref<16xi32>, %mode: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %n = memref.dim %data, %c0 : memref<?xi32>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %v = memref.load %data[%i] : memref<?xi32>
    %k = index.castu %v : i32 to index
    %c16 = index.constant 16
    %b = index.remu %k, %c16
    %old = memref.atomic_rmw addi %one, %bins[%b] : (i32, memref<16xi32>) -> i32
  }
  %top = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero) -> i32 {
    %v = memref.load %data[%i] : memref<?xi32>
    scf.reduce(%v : i32) {
    ^bb0(%a: i32, %b: i32):
      %m = arith.addi %a, %b : i32
      scf.reduce.return %m : i32
    }
  }
  %bits:2 = scf.while (%x = %top, %count = %zero) : (i32, i32) -> (i32, i32) {
    %more = arith.cmpi ne, %x, %zero : i32
    scf.condition(%more) %x, %count : i32, i32
  } do {
  ^bb0(%x: i32, %count: i32):
    %h = arith.shrui %x, %one : i32
    %c = arith.addi %count, %one : i32
    scf.yield %h, %c : i32, i32
  }
  %r = scf.index_switch %mode -> i32
  case 2 {
    %p = math.ctpop %top : i32
    scf.yield %p : i32
  }
  case 5 {
    func.call @report(%top) : (i32) -> ()
    scf.yield %top : i32
  }
  default {
    scf.yield %bits#1 : i32
  }
  return %r : i32
}
