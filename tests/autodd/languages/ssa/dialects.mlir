#map = affine_map<(d0, d1) -> (d0, d1)>
#set = affine_set<(d0) : (d0 - 2 >= 0)>
module {
  memref.global "private" constant @table : memref<4xf32> = dense<[1.0, 2.0, 3.0, 4.0]>
  func.func private @ext(f32, i32) -> f32
  func.func private @two(%a: f32, %n: i32) -> (f32, i32) {
    %c = arith.constant 3 : i32
    %m = arith.muli %n, %c overflow<nsw> : i32
    %r = call @ext(%a, %m) : (f32, i32) -> f32
    return %r, %m : f32, i32
  }
  func.func @mm(%A: tensor<8x4xf32>, %B: tensor<4x8xf32>, %n: index, %buf: memref<8xf32>) -> (tensor<8x8xf32>, f32) {
    %z = arith.constant 0.0 : f32
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %e = tensor.empty() : tensor<8x8xf32>
    %f = linalg.fill ins(%z : f32) outs(%e : tensor<8x8xf32>) -> tensor<8x8xf32>
    %p = linalg.matmul ins(%A, %B : tensor<8x4xf32>, tensor<4x8xf32>) outs(%f : tensor<8x8xf32>) -> tensor<8x8xf32>
    %g = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]}
        ins(%p : tensor<8x8xf32>)
        outs(%e : tensor<8x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %x = math.exp %in fastmath<fast> : f32
      %y = arith.maximumf %x, %z : f32
      linalg.yield %y : f32
    } -> tensor<8x8xf32>
    %t = memref.get_global @table : memref<4xf32>
    %s:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %z, %k = %c0) -> (f32, index) {
      %v = memref.load %t[%i] : memref<4xf32>
      %w = tensor.extract %g[%i, %k] : tensor<8x8xf32>
      %c = arith.cmpf olt, %v, %w : f32
      %u = scf.if %c -> f32 {
        %ii = arith.index_cast %i : index to i32
        %q:2 = func.call @two(%v, %ii) : (f32, i32) -> (f32, i32)
        scf.yield %q#0 : f32
      } else {
        scf.yield %w : f32
      }
      %a = arith.addf %acc, %u : f32
      %k2 = arith.addi %k, %c1 : index
      scf.yield %a, %k2 : f32, index
    }
    %wh = scf.while (%j = %s#1) : (index) -> index {
      %lt = arith.cmpi slt, %j, %n : index
      scf.condition(%lt) %j : index
    } do {
    ^bb0(%j: index):
      %j2 = arith.addi %j, %c1 : index
      scf.yield %j2 : index
    }
    affine.for %i = 0 to 8 {
      affine.if #set(%i) {
        affine.store %s#0, %buf[%i] : memref<8xf32>
      }
    }
    %vec = vector.transfer_read %buf[%wh], %z {in_bounds = [true]} : memref<8xf32>, vector<4xf32>
    %red = vector.reduction <add>, %vec : vector<4xf32> into f32
    %el = vector.extract %vec[1] : f32 from vector<4xf32>
    %sum = arith.addf %red, %el : f32
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {
      memref.store %sum, %buf[%tx] : memref<8xf32>
      gpu.terminator
    }
    return %g, %sum : tensor<8x8xf32>, f32
  }
}
