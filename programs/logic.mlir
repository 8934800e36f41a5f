irdl.dialect @units {
  irdl.type @length {
    %a = irdl.is f32
    %b = irdl.is f64
    %t = irdl.any_of(%a, %b)
    irdl.parameters(element: %t)
  }
  irdl.operation @add {
    %any = irdl.any
    %l = irdl.parametric @units::@length<%any>
    irdl.operands(lhs: %l, rhs: %l)
    irdl.results(sum: %l)
  }
}
func.func @prove() {
  smt.solver() : () -> () {
    %x = smt.declare_fun "x" : !smt.bv<8>
    %k = smt.bv.constant #smt.bv<3> : !smt.bv<8>
    %m = smt.bv.mul %x, %k : !smt.bv<8>
    %all = smt.forall ["y"] {
    ^bb0(%y: !smt.bv<8>):
      %a = smt.bv.add %m, %y : !smt.bv<8>
      %d = smt.distinct %a, %y : !smt.bv<8>
      smt.yield %d : !smt.bool
    }
    %no = smt.not %all
    smt.assert %no
    smt.check sat {} unknown {} unsat {}
  }
  return
}
