func.func @f() -> (f32, f32) {
  %0 = arith.constant 1.0 : f32
  %1 = arith.constant 1.0 : f32
  func.return %0, %1 : f32, f32
}
