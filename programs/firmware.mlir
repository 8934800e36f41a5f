emitc.include <"stdint.h">
emitc.global static @table : !emitc.array<4xi32> = dense<[3, 5, 7, 11]>
emitc.func @mix(%a: i32, %b: i32) -> i32 {
  %e = emitc.expression %a, %b : (i32, i32) -> i32 {
    %m = emitc.mul %a, %b : (i32, i32) -> i32
    %x = emitc.bitwise_xor %m, %b : (i32, i32) -> i32
    emitc.yield %x : i32
  }
  emitc.return %e : i32
}
emitc.func @checksum(%n: i32, %mode: i32) -> i32 {
  %zero = "emitc.constant"() {value = 0 : i32} : () -> i32
  %one = "emitc.constant"() {value = 1 : i32} : () -> i32
  %sum = "emitc.variable"() {value = 0 : i32} : () -> !emitc.lvalue<i32>
  %t = emitc.get_global @table : !emitc.array<4xi32>
  emitc.for %i = %zero to %n step %one : i32 {
    %at = emitc.subscript %t[%i] : (!emitc.array<4xi32>, i32) -> !emitc.lvalue<i32>
    %v = emitc.load %at : !emitc.lvalue<i32>
    %big = emitc.cmp gt, %v, %n : (i32, i32) -> i1
    emitc.if %big {
      %m = emitc.call @mix(%v, %i) : (i32, i32) -> i32
      emitc.assign %m : i32 to %sum : !emitc.lvalue<i32>
    } else {
      emitc.call_opaque "trace"(%v) : (i32) -> ()
    }
  }
  emitc.switch %mode : i32
  case 1 {
    emitc.verbatim "flush();"
    emitc.yield
  }
  default {
    emitc.assign %one : i32 to %sum : !emitc.lvalue<i32>
  }
  %r = emitc.load %sum : !emitc.lvalue<i32>
  emitc.return %r : i32
}
