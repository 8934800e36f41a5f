"builtin.module"() ({
  "func.func"() <{function_type = (f32) -> f32, sym_name = "chain"}> ({
  ^bb0(%0: f32):
    %1 = "math.erf"(%0) <{fastmath = #arith.fastmath<none>}> : (f32) -> f32
    "func.return"(%1) : (f32) -> ()
  }) : () -> ()
}) : () -> ()
