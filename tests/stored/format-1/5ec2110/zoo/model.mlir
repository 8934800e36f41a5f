func.func @chain(%0: f32) -> f32 {
  %1 = math.sin %0 : f32
  %2 = math.erf %1 : f32
  %3 = math.cos %2 : f32
  %4 = math.tanh %3 : f32
  return %4 : f32
}
