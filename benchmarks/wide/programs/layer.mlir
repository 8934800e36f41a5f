// COMPILE-TO: flow
// COMPILE-TO: stream
// COMPILE-TO: hal
// COMPILE-TO: vm
func.func @layer(%x: tensor<?x8xf32>, %w: tensor<8x4xf32>, %b: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %m = linalg.matmul ins(%x, %w : tensor<?x8xf32>, tensor<8x4xf32>) outs(%b : tensor<?x4xf32>) -> tensor<?x4xf32>
  %y = math.absf %m : tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
