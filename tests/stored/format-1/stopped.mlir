module {
  func.func @chain(%arg0: f32) -> f32 {
    %0 = math.sin %arg0 : f32
    %1 = math.erf %0 : f32
    %2 = math.cos %1 : f32
    return %2 : f32
  }
}

