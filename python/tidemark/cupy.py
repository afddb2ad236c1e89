"""Records the arrays in CuPy's memory pool."""

from typing import Any

from cupy.cuda.memory_hook import MemoryHook as _Base

from . import _native

__all__ = ["MemoryHook"]


class MemoryHook(_Base):  # type: ignore[misc]
    """While entered, the calling thread's arrays go to the pool `cupy:N`, for device N."""

    name = "tidemark"

    def __init__(self) -> None:
        self._pools: dict[int, tuple[bytes, int]] = {}
        self._live: dict[int, int] = {}  # devices, by address

    def malloc_postprocess(self, *, device_id: int, mem_size: int, mem_ptr: int, **_: Any) -> None:
        if not _native.PROFILED or mem_size == 0:
            return
        pool = self._pool(device_id)
        if mem_ptr == 0:
            _native.out_of_memory(*pool, mem_size, 0, 0)
            return
        self.free_preprocess(mem_ptr=mem_ptr)  # if that was freed out of the hook's sight
        self._live[mem_ptr] = device_id
        _native.alloc_in(*pool, mem_ptr, mem_size, None, 0)

    def free_preprocess(self, *, mem_ptr: int, **_: Any) -> None:
        device = self._live.pop(mem_ptr, None)
        if device is not None:
            _native.free_in(*self._pool(device), mem_ptr)

    def _pool(self, device: int) -> tuple[bytes, int]:
        if device not in self._pools:
            pool = self._pools[device] = _native.text(f"cupy:{device}")
            _native.pool(*pool, _native.DEVICE_POOL, device, None, 0)
        return self._pools[device]
