
        "func.func"() <{function_type = (f32) -> f32, sym_name = "f"}> ({
        ^bb0(%x: f32):
          %a = "unheard.of"(%x) : (f32) -> f32
          %y = "math.erf"(%a) : (f32) -> f32
          "func.return"(%y) : (f32) -> ()
        }) : () -> ()