// LOWER: sparse-reinterpret-map,sparsification
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#vec = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func @spmv(%dense: tensor<32x64xf64>, %x: tensor<64xf64>, %y: tensor<32xf64>) -> (tensor<32xf64>, index) {
  %a = sparse_tensor.convert %dense : tensor<32x64xf64> to tensor<32x64xf64, #csr>
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]} ins(%a, %x : tensor<32x64xf64, #csr>, tensor<64xf64>) outs(%y : tensor<32xf64>) {
  ^bb0(%p: f64, %q: f64, %s: f64):
    %m = arith.mulf %p, %q : f64
    %t = arith.addf %s, %m : f64
    linalg.yield %t : f64
  } -> tensor<32xf64>
  %n = sparse_tensor.number_of_entries %a : tensor<32x64xf64, #csr>
  return %r, %n : tensor<32xf64>, index
}
func.func @merge(%a: tensor<32xf64, #vec>, %b: tensor<32xf64, #vec>) -> tensor<32xf64, #vec> {
  %e = tensor.empty() : tensor<32xf64, #vec>
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%a, %b : tensor<32xf64, #vec>, tensor<32xf64, #vec>) outs(%e : tensor<32xf64, #vec>) {
  ^bb0(%p: f64, %q: f64, %s: f64):
    %m = sparse_tensor.binary %p, %q : f64, f64 to f64
      overlap={
      ^bb0(%u: f64, %v: f64):
        %w = arith.maximumf %u, %v : f64
        sparse_tensor.yield %w : f64
      }
      left=identity
      right={
      ^bb0(%v: f64):
        %w = arith.negf %v : f64
        sparse_tensor.yield %w : f64
      }
    linalg.yield %m : f64
  } -> tensor<32xf64, #vec>
  sparse_tensor.foreach in %r : tensor<32xf64, #vec> do {
  ^bb0(%i: index, %v: f64):
    vector.print %v : f64
  }
  return %r : tensor<32xf64, #vec>
}
