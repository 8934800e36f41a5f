!q = !quant.uniform<i8:f32, 0.05:3>
ml_program.global private mutable @steps(dense<0> : tensor<i64>) : tensor<i64>
func.func @serve(%a: tensor<?x8xf32>, %b: tensor<?x8xf32>) -> (tensor<?x8xf32>, index) {
  %old = ml_program.global_load @steps : tensor<i64>
  %one = arith.constant dense<1> : tensor<i64>
  %new = arith.addi %old, %one : tensor<i64>
  ml_program.global_store @steps = %new : tensor<i64>
  %sa = shape.shape_of %a : tensor<?x8xf32> -> tensor<2xindex>
  %sb = shape.shape_of %b : tensor<?x8xf32> -> tensor<2xindex>
  %w = shape.cstr_broadcastable %sa, %sb : tensor<2xindex>, tensor<2xindex>
  %sum = shape.assuming %w -> (tensor<?x8xf32>) {
    %qa = quant.qcast %a : tensor<?x8xf32> to tensor<?x8x!q>
    %raw = quant.scast %qa : tensor<?x8x!q> to tensor<?x8xi8>
    %abs = math.absi %raw : tensor<?x8xi8>
    %back = quant.scast %abs : tensor<?x8xi8> to tensor<?x8x!q>
    %d = quant.dcast %back : tensor<?x8x!q> to tensor<?x8xf32>
    shape.assuming_yield %d : tensor<?x8xf32>
  }
  %c1 = arith.constant 1 : index
  %n = shape.reduce(%sa, %c1) : tensor<2xindex> -> index {
  ^bb0(%i: index, %extent: index, %acc: index):
    %m = shape.mul %acc, %extent : index, index -> index
    shape.yield %m : index
  }
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %sum low[%n, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x8xf32> to tensor<?x8xf32>
  %token, %later = async.execute -> !async.value<tensor<?x8xf32>> {
    %e = math.tanh %padded : tensor<?x8xf32>
    async.yield %e : tensor<?x8xf32>
  }
  %y = async.await %later : !async.value<tensor<?x8xf32>>
  return %y, %n : tensor<?x8xf32>, index
}
