"builtin.module"() ({
  "emitc.include"() <{include = "stdint.h", is_standard_include}> : () -> ()
  "emitc.global"() <{initial_value = dense<[3, 5, 7, 11]> : tensor<4xi32>, static_specifier, sym_name = "table", type = !emitc.array<4xi32>}> : () -> ()
  "emitc.func"() <{function_type = (i32, i32) -> i32, sym_name = "mix"}> ({
  ^bb0(%arg3: i32, %arg4: i32):
    %9 = "emitc.expression"(%arg3, %arg4) ({
    ^bb0(%arg5: i32, %arg6: i32):
      %10 = "emitc.mul"(%arg5, %arg6) : (i32, i32) -> i32
      %11 = "emitc.bitwise_xor"(%10, %arg6) : (i32, i32) -> i32
      "emitc.yield"(%11) : (i32) -> ()
    }) : (i32, i32) -> i32
    "emitc.return"(%9) : (i32) -> ()
  }) : () -> ()
  "emitc.func"() <{function_type = (i32, i32) -> i32, sym_name = "checksum"}> ({
  ^bb0(%arg0: i32, %arg1: i32):
    %0 = "emitc.constant"() <{value = 0 : i32}> : () -> i32
    %1 = "emitc.constant"() <{value = 1 : i32}> : () -> i32
    %2 = "emitc.variable"() <{value = 0 : i32}> : () -> !emitc.lvalue<i32>
    %3 = "emitc.get_global"() <{name = @table}> : () -> !emitc.array<4xi32>
    "emitc.for"(%0, %arg0, %1) ({
    ^bb0(%arg2: i32):
      %5 = "emitc.subscript"(%3, %arg2) : (!emitc.array<4xi32>, i32) -> !emitc.lvalue<i32>
      %6 = "emitc.load"(%5) : (!emitc.lvalue<i32>) -> i32
      %7 = "emitc.cmp"(%6, %arg0) <{predicate = 4 : i64}> : (i32, i32) -> i1
      "emitc.if"(%7) ({
        %8 = "emitc.call"(%6, %arg2) <{callee = @mix}> : (i32, i32) -> i32
        "emitc.assign"(%2, %8) : (!emitc.lvalue<i32>, i32) -> ()
        "emitc.yield"() : () -> ()
      }, {
        "emitc.call_opaque"(%6) <{callee = "trace"}> : (i32) -> ()
        "emitc.yield"() : () -> ()
      }) : (i1) -> ()
      "emitc.yield"() : () -> ()
    }) : (i32, i32, i32) -> ()
    "emitc.switch"(%arg1) <{cases = array<i64: 1>}> ({
      "emitc.assign"(%2, %1) : (!emitc.lvalue<i32>, i32) -> ()
      "emitc.yield"() : () -> ()
    }, {
      "emitc.verbatim"() <{value = "flush();"}> : () -> ()
      "emitc.yield"() : () -> ()
    }) : (i32) -> ()
    %4 = "emitc.load"(%2) : (!emitc.lvalue<i32>) -> i32
    "emitc.return"(%4) : (i32) -> ()
  }) : () -> ()
}) : () -> ()

