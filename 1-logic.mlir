"builtin.module"() ({
  "irdl.dialect"() <{sym_name = "units"}> ({
    "irdl.type"() <{sym_name = "length"}> ({
      %9 = "irdl.is"() <{expected = f32}> : () -> !irdl.attribute
      %10 = "irdl.is"() <{expected = f64}> : () -> !irdl.attribute
      %11 = "irdl.any_of"(%9, %10) : (!irdl.attribute, !irdl.attribute) -> !irdl.attribute
      "irdl.parameters"(%11) <{names = ["element"]}> : (!irdl.attribute) -> ()
    }) : () -> ()
    "irdl.operation"() <{sym_name = "add"}> ({
      %7 = "irdl.any"() : () -> !irdl.attribute
      %8 = "irdl.parametric"(%7) <{base_type = @units::@length}> : (!irdl.attribute) -> !irdl.attribute
      "irdl.operands"(%8, %8) <{names = ["lhs", "rhs"], variadicity = #irdl<variadicity_array[ single,  single]>}> : (!irdl.attribute, !irdl.attribute) -> ()
      "irdl.results"(%8) <{names = ["sum"], variadicity = #irdl<variadicity_array[ single]>}> : (!irdl.attribute) -> ()
    }) : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = () -> (), sym_name = "prove"}> ({
    "smt.solver"() ({
      %0 = "smt.declare_fun"() <{namePrefix = "x"}> : () -> !smt.bv<8>
      %1 = "smt.bv.constant"() <{value = #smt.bv<3> : !smt.bv<8>}> : () -> !smt.bv<8>
      %2 = "smt.bv.mul"(%0, %1) : (!smt.bv<8>, !smt.bv<8>) -> !smt.bv<8>
      %3 = "smt.forall"() <{boundVarNames = ["y"], weight = 0 : i32}> ({
      ^bb0(%arg0: !smt.bv<8>):
        %5 = "smt.bv.add"(%2, %arg0) : (!smt.bv<8>, !smt.bv<8>) -> !smt.bv<8>
        %6 = "smt.distinct"(%5, %arg0) : (!smt.bv<8>, !smt.bv<8>) -> !smt.bool
        "smt.yield"(%6) : (!smt.bool) -> ()
      }) : () -> !smt.bool
      %4 = "smt.not"(%3) : (!smt.bool) -> !smt.bool
      "smt.assert"(%4) : (!smt.bool) -> ()
      "smt.check"() ({
        "smt.yield"() : () -> ()
      }, {
        "smt.yield"() : () -> ()
      }, {
        "smt.yield"() : () -> ()
      }) : () -> ()
      "smt.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

