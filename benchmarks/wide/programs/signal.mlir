// LOWER: func.func(lower-vector-mask),convert-vector-to-scf,convert-complex-to-standard
func.func @filter(%a: memref<?x?xf32>, %c: memref<4x4xf32>, %n: index, %z: complex<f32>) -> (f32, complex<f32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %m = vector.create_mask %n, %n : vector<4x8xi1>
  %x = vector.mask %m { vector.transfer_read %a[%c0, %c0], %pad : memref<?x?xf32>, vector<4x8xf32> } : vector<4x8xi1> -> vector<4x8xf32>
  %t = vector.transpose %x, [1, 0] : vector<4x8xf32> to vector<8x4xf32>
  %acc = vector.transfer_read %c[%c0, %c0], %pad : memref<4x4xf32>, vector<4x4xf32>
  %p = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]} %x, %t, %acc : vector<4x8xf32>, vector<8x4xf32> into vector<4x4xf32>
  vector.transfer_write %p, %c[%c0, %c0] : vector<4x4xf32>, memref<4x4xf32>
  %row = vector.extract %p[1] : vector<4xf32> from vector<4x4xf32>
  %u = ub.poison : vector<4xf32>
  %s = vector.shuffle %row, %u [3, 2, 1, 0] : vector<4xf32>, vector<4xf32>
  %r = vector.reduction <add>, %s : vector<4xf32> into f32
  %w = complex.create %r, %pad : complex<f32>
  %y = complex.mul %w, %z : complex<f32>
  %k = complex.conj %y : complex<f32>
  %re = complex.re %k : complex<f32>
  return %re, %k : f32, complex<f32>
}
