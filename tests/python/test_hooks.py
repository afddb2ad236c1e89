"""The hooks for GPU allocators, called as those would call them. None of this needs a GPU."""

from profiled import COMMAND, Profiled, headline, named

MIB = 1 << 20

# The calls of PyTorch's CUDA caching allocator, and the driver's allocations beneath them.
CACHING_ALLOCATOR = """
    from ctypes import CDLL, c_int64, c_size_t, c_uint16, c_void_p
    from tidemark import _native

    MIB, SEGMENT, CUDA_1 = 1 << 20, 0x7000_0000_0000, 0x0101
    hooks = CDLL(None)
    report = hooks._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
    report.argtypes = (c_void_p, c_int64, c_size_t, c_size_t, c_uint16)
    fail = hooks._ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE
    fail.argtypes = report.argtypes[1:]

    if DRIVER_IS_SEEN:
        driver = _native.text("cuda:1")
        _native.pool(*driver, _native.DEVICE_POOL, 1, None, 0)
        _native.alloc_in(*driver, SEGMENT, 20 * MIB, None, 0)
    report(SEGMENT, 4 * MIB, 4 * MIB, 20 * MIB, CUDA_1)
    report(SEGMENT + 4 * MIB, 6 * MIB, 10 * MIB, 20 * MIB, CUDA_1)  # kept
    report(SEGMENT, -4 * MIB, 6 * MIB, 20 * MIB, CUDA_1)
    fail(64 * MIB, 6 * MIB, 20 * MIB, CUDA_1)
"""

CUPY = """
    class MemoryHook:
        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass
"""


class Hooks(Profiled):
    def test_cuda_tensors_nest_in_the_drivers_segments(self):
        for seen, device_peak in ((True, 20 * MIB), (False, 10 * MIB)):
            report = self.profile_text(f"\n    DRIVER_IS_SEEN = {seen}" + CACHING_ALLOCATOR)
            pool = named(report["pools"], "torch:cuda:1")
            self.assertEqual((pool["kind"], pool["device"]), ("device", 1))
            self.assertEqual((pool["peak_bytes"], pool["live_bytes"]), (10 * MIB, 6 * MIB))
            self.assertEqual(pool["reserved_bytes"], 20 * MIB)
            (place,) = [place for place in report["places"] if place["device"] == 1]
            self.assertEqual(place["peak_bytes"], device_peak)
            (kept,) = [leak for leak in report["leaks"] if leak["pool"] == "torch:cuda:1"]
            self.assertIn("# kept", headline(kept))
            self.assertIn("1 failed allocation, the last for 64.0 MiB", self.done.stderr)

    def test_tensors_on_another_make_of_device_are_missed(self):
        other = "    report(SEGMENT, MIB, MIB, MIB, 0x000C)"
        program = self.write("other.py", "\n    DRIVER_IS_SEEN = False" + CACHING_ALLOCATOR + other)
        done = self.start(COMMAND, "run", "-o", self.capture, "--", self.python, program)
        self.assertIn("recorded only on the CPU and CUDA", done.stderr)
        self.assertFalse(self.report(self.capture)["complete"])

    def test_a_pytorch_without_the_hooks_gets_one_line(self):
        source = self.write("c10.c", "int version;")
        self.start("cc", "-shared", "-fPIC", source, "-o", "libc10.so")
        self.profile_text("import ctypes; ctypes.CDLL('./libc10.so')")
        self.assertEqual(self.done.stderr.count("this PyTorch lacks the hook"), 1)

    def test_cupy_arrays_are_recorded(self):
        self.write("cupy/cuda/memory_hook.py", CUPY)
        report = self.profile_text("""
            import tidemark

            def block(address, size):
                return dict(device_id=2, mem_size=size, mem_ptr=address, pmem_id=address)

            with tidemark.cupy.MemoryHook() as hook:
                hook.free_preprocess(**block(0x9000, 512))  # from before the hook
                hook.malloc_postprocess(size=1000, **block(0x1000, 1024))
                hook.malloc_postprocess(size=2000, **block(0x2000, 2048))
                hook.free_preprocess(**block(0x1000, 1024))
                hook.malloc_postprocess(size=400, **block(0x2000, 512))  # freed by another thread
                hook.malloc_postprocess(size=1 << 30, **block(0, 1 << 30))
        """)
        pool = named(report["pools"], "cupy:2")
        self.assertEqual((pool["device"], pool["peak_bytes"], pool["live_bytes"]), (2, 3072, 512))
        self.assertIn("the last for 1.00 GiB", self.done.stderr)
