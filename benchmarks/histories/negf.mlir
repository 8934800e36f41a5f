func.func @f(%x: f32) -> f32 {
  %0 = arith.negf %x fastmath<fast> : f32
  func.return %0 : f32
}
