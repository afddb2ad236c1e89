"""As much of CuPy as programs/arrays.py uses, on the simulated driver.

Like CuPy's own, the pool rounds sizes up to 512 bytes, keeps freed blocks, and tells the hooks.
"""

import sys
import types

import simulated_gpu

hooks = []


class MemoryHook:
    def __enter__(self):
        hooks.append(self)

    def __exit__(self, *_):
        hooks.remove(self)


class Pool:
    def __init__(self):
        self.used, self.total, self.spare = 0, 0, []

    def used_bytes(self):
        return self.used

    def total_bytes(self):
        return self.total

    def take(self, size):
        self.used += size
        if self.spare and self.spare[-1][1] >= size:
            return self.spare.pop()[0]
        self.total += size
        return simulated_gpu.allocate(size)


class Array:
    def __init__(self, count, dtype):
        self.size = -(-count * {"uint8": 1, "int32": 4}[dtype] // 512) * 512
        self.address, self.value = pool.take(self.size), 0
        for hook in hooks:
            hook.malloc_postprocess(device_id=0, mem_size=self.size, mem_ptr=self.address)

    def __del__(self):
        for hook in hooks:
            hook.free_preprocess(device_id=0, mem_size=self.size, mem_ptr=self.address)
        pool.used -= self.size
        pool.spare.append((self.address, self.size))

    def __iadd__(self, number):
        simulated_gpu.launch("cupy_add", self.address)
        self.value += number
        return self

    def item(self):
        return self.value


def get_default_memory_pool():
    return pool


pool = Pool()
empty = zeros = Array
sys.modules["cupy.cuda.memory_hook"] = types.SimpleNamespace(MemoryHook=MemoryHook)
