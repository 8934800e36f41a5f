func.func private @unused(%x: i32) -> i32 {
  %square = arith.muli %x, %x : i32
  return %square : i32
}
func.func @main() -> i32 {
  %one = arith.constant 1 : i32
  %two = arith.addi %one, %one : i32
  %again = arith.addi %one, %one : i32
  %limit = arith.constant 100 : i32
  %grown:3 = scf.while (%n = %two) : (i32) -> (i32, i32, i32) {
    %small = arith.cmpi slt, %n, %limit : i32
    %next = scf.if %small -> i32 {
      %doubled = arith.muli %n, %again : i32
      scf.yield %doubled : i32
    } else {
      scf.yield %limit : i32
    }
    scf.condition(%small) %next, %next, %n : i32, i32, i32
  } do {
  ^bb0(%left: i32, %right: i32, %last: i32):
    %sum = arith.addi %left, %right : i32
    scf.yield %sum : i32
  }
  %result = arith.subi %grown#2, %one : i32
  return %result : i32
}
