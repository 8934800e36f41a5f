// LOWER: func.func(affine-loop-tile{tile-size=8})
// LOWER: func.func(affine-parallelize{parallel-reductions})
// LOWER: func.func(affine-super-vectorize{virtual-vector-size=8})
// LOWER: lower-affine,convert-scf-to-cf
#inside = affine_set<(i, j)[n] : (i - 1 >= 0, j - 1 >= 0, n - i - 2 >= 0)>
memref.global "private" constant @taps : memref<3xf32> = dense<[0.25, 0.5, 0.25]>
func.func @blur(%in: memref<64x48xf32>, %out: memref<64x48xf32>, %n: index) -> f32 {
  %zero = arith.constant 0.0 : f32
  %taps = memref.get_global @taps : memref<3xf32>
  %tmp = memref.alloc() : memref<64x48xf32>
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 48 {
      %v = affine.load %in[%i, %j] : memref<64x48xf32>
      %w = math.sqrt %v : f32
      affine.store %w, %tmp[%i, %j] : memref<64x48xf32>
    }
  }
  affine.for %i = 1 to 63 {
    affine.for %j = 1 to min affine_map<(d0)[s0] -> (d0 + s0, 47)>(%i)[%n] {
      affine.if #inside(%i, %j)[%n] {
        %s = affine.for %k = 0 to 3 iter_args(%acc = %zero) -> f32 {
          %at = affine.apply affine_map<(d0, d1) -> (d0 + d1 - 1)>(%j, %k)
          %t = affine.load %taps[%k] : memref<3xf32>
          %v = affine.load %tmp[%i, %at] : memref<64x48xf32>
          %f = math.fma %t, %v, %acc : f32
          affine.yield %f : f32
        }
        affine.store %s, %out[%i, %j] : memref<64x48xf32>
      } else {
        affine.prefetch %in[%i, %j + 1], read, locality<3>, data : memref<64x48xf32>
        affine.store %zero, %out[%i, %j] : memref<64x48xf32>
      }
    }
  }
  %total = affine.for %i = 0 to 64 iter_args(%acc = %zero) -> f32 {
    %v = affine.load %out[%i, 0] : memref<64x48xf32>
    %a = arith.addf %acc, %v : f32
    affine.yield %a : f32
  }
  memref.dealloc %tmp : memref<64x48xf32>
  return %total : f32
}
