// LOWER: func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor)
// LOWER: func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor),one-shot-bufferize
func.func @classify(%x: tensor<1x16x16x3xf32>, %w: tensor<8x3x3x3xf32>, %b: tensor<8xf32>, %fc: tensor<1x512x10xf32>) -> (tensor<1x1xi32>, tensor<1x1x10xf32>) {
  %zp = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %c = tosa.conv2d %x, %w, %b, %zp, %zp {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>} : (tensor<1x16x16x3xf32>, tensor<8x3x3x3xf32>, tensor<8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x16x16x8xf32>
  %r = tosa.clamp %c {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<1x16x16x8xf32>) -> tensor<1x16x16x8xf32>
  %p = tosa.max_pool2d %r {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<1x16x16x8xf32>) -> tensor<1x8x8x8xf32>
  %t = tosa.transpose %p {perms = array<i32: 0, 3, 1, 2>} : (tensor<1x8x8x8xf32>) -> tensor<1x8x8x8xf32>
  %shape = tosa.const_shape {values = dense<[1, 1, 512]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %f = tosa.reshape %t, %shape : (tensor<1x8x8x8xf32>, !tosa.shape<3>) -> tensor<1x1x512xf32>
  %l = tosa.matmul %f, %fc, %zp, %zp : (tensor<1x1x512xf32>, tensor<1x512x10xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x10xf32>
  %e = tosa.exp %l : (tensor<1x1x10xf32>) -> tensor<1x1x10xf32>
  %s = tosa.reduce_sum %e {axis = 2 : i32} : (tensor<1x1x10xf32>) -> tensor<1x1x1xf32>
  %i = tosa.reciprocal %s : (tensor<1x1x1xf32>) -> tensor<1x1x1xf32>
  %y = tosa.mul %e, %i, %shift : (tensor<1x1x10xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<1x1x10xf32>
  %k = tosa.argmax %y {axis = 2 : i32} : (tensor<1x1x10xf32>) -> tensor<1x1xi32>
  return %k, %y : tensor<1x1xi32>, tensor<1x1x10xf32>
}
