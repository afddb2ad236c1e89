"""Makes CuPy arrays under Tidemark's hook, and prints as JSON what CuPy itself says of them."""

import json

import cupy
import tidemark

MIB = 1 << 20
SIZES = 64 * MIB, 256 * MIB, 100 * MIB + 1

pool = cupy.get_default_memory_pool()
with tidemark.cupy.MemoryHook():
    counter = cupy.zeros(1, dtype="int32")
    for _ in range(100):
        counter += 1
    arrays = [cupy.empty(size, dtype="uint8") for size in SIZES]
    figures = {"used": pool.used_bytes(), "sum": counter.item()}
    # The next array takes a part of the block that this one leaves in the pool.
    del arrays[1]
    arrays.append(cupy.empty(128 * MIB, dtype="uint8"))
    figures |= {"total": pool.total_bytes(), "arrays": len(SIZES) + 2}
    del arrays, counter
print(json.dumps(figures))
