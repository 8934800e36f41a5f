module attributes {transform.with_named_sequence} {
  transform.named_sequence @clean(%f: !transform.any_op {transform.readonly}) {
    transform.apply_patterns to %f {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.linalg.tiling_canonicalization
      transform.apply_patterns.vector.lower_transpose
    } : !transform.any_op
    transform.apply_cse to %f : !transform.any_op
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %m = transform.structured.match ops{["linalg.matmul"]} in %f : (!transform.any_op) -> !transform.any_op
    %outer, %all = transform.structured.tile_using_forall %m tile_sizes [32, 64] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %inner, %loops:2 = transform.structured.tile_using_for %outer tile_sizes [4, 0, 8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.foreach %loops#1 : !transform.any_op {
    ^bb0(%loop: !transform.any_op):
      transform.loop.unroll %loop {factor = 2} : !transform.any_op
    }
    transform.sequence %inner : !transform.any_op failures(suppress) {
    ^bb0(%op: !transform.any_op):
      %g = transform.structured.generalize %op : (!transform.any_op) -> !transform.any_op
      transform.annotate %g "hot" : !transform.any_op
      transform.structured.vectorize %g : !transform.any_op
    }
    transform.include @clean failures(propagate) (%f) : (!transform.any_op) -> ()
    %p = transform.apply_registered_pass "lower-affine" to %f : (!transform.any_op) -> !transform.any_op
    transform.print %p {name = "after"} : !transform.any_op
    transform.yield
  }
}
