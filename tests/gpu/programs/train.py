"""Training loops. Each task prints, as JSON, what PyTorch itself says of its work."""

import argparse
import ctypes
import json
import re
import statistics
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import torch


class Size(NamedTuple):
    width: int
    layers: int
    batch: int
    length: int
    steps: int


DEVICE, POOL = "cuda", "torch:cuda:0"
LARGE = Size(1024, 6, 16, 256, 40)
# Its launches are all its time.
SMALL = Size(64, 6, 1, 256, 200)
# Each of its tensors is a multiple of 512 bytes, up to 1 MiB, and so fills its block exactly.
SHORT = Size(256, 3, 2, 64, 5)


class Training:
    def __init__(self, size: Size) -> None:
        self.size = size
        layer = torch.nn.TransformerEncoderLayer(size.width, 8, 4 * size.width, batch_first=True)
        self.model = torch.nn.TransformerEncoder(layer, size.layers, enable_nested_tensor=False)
        self.optimizer = torch.optim.AdamW(self.model.to(DEVICE).parameters())
        self.tally = torch.zeros(1, dtype=torch.int32, device=DEVICE)

    def run(self, *, keep_gradients: bool = False) -> float:
        """Returns the seconds of a step."""
        times = []
        for _ in range(self.size.steps):
            start = time.perf_counter()
            self.tally.bitwise_not_()
            self.optimizer.zero_grad(set_to_none=not keep_gradients)
            batch = torch.randn(self.size.batch, self.size.length, self.size.width, device=DEVICE)
            self.model(batch).square().mean().backward()
            self.optimizer.step()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return statistics.median(times[len(times) // 4 :])


def peaks() -> dict[str, Any]:
    torch.cuda.reset_peak_memory_stats()
    Training(LARGE).run()
    allocated, reserved = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
    return {"pool": POOL, "allocated": allocated, "reserved": reserved}


def times() -> dict[str, Any]:
    step, small_step = Training(LARGE).run(), Training(SMALL).run()
    return {"step": step, "small_step": small_step, "steps": LARGE.steps + SMALL.steps}


def steps() -> dict[str, Any]:
    Training(SHORT).run()
    return {"steps": SHORT.steps}


def bytes_on_device(tensors: Iterable[Any]) -> int:
    return sum(tensor.nbytes for tensor in tensors if tensor.device.type == DEVICE)


def watch() -> dict[str, Any]:
    import tidemark

    torch.cuda.reset_peak_memory_stats()
    training = Training(SHORT)
    with tidemark.torch.watch(training.model, training.optimizer):
        # The gradients then exist at the peak, wherever in a step that is.
        training.run(keep_gradients=True)
    parameters = list(training.model.parameters())
    states = training.optimizer.state.values()
    return {
        "pool": POOL,
        "allocated": torch.cuda.max_memory_allocated(),
        "parameters": bytes_on_device(parameters),
        "gradients": bytes_on_device(parameter.grad for parameter in parameters),
        "optimizer state": bytes_on_device(part for state in states for part in state.values()),
        "layers": SHORT.layers,
        "steps": SHORT.steps,
    }


def kernels_in(profile: Any) -> int:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        profile.export_chrome_trace(str(trace))
        events = json.loads(trace.read_text(errors="replace"))["traceEvents"]
    return sum(event.get("cat") == "kernel" for event in events)


def versions() -> dict[str, tuple[int, ...]]:
    """CUPTI 12 has small numbers of its own, which read as 0.0 here."""
    cupti, driver = ctypes.c_uint32(), ctypes.c_int()
    if loaded := re.search(r"/.*/libcupti[^/\n]*", Path("/proc/self/maps").read_text()):
        ctypes.CDLL(loaded[0]).cuptiGetVersion(ctypes.byref(cupti))
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(driver))
    return {
        "CUPTI": divmod(cupti.value // 100, 100),
        "the driver's CUDA": divmod(driver.value // 10, 100),
        "PyTorch": tuple(map(int, torch.__version__.split(".")[:2])),
    }


def profiler_with(backend: str | None) -> Any:
    if backend is None:
        return torch.profiler.profile()
    choice = json.dumps({"backend": backend})
    config = torch.profiler._ExperimentalConfig(custom_profiler_config=choice)
    return torch.profiler.profile(experimental_config=config)


def main() -> None:
    tasks = {task.__name__: task for task in (peaks, times, steps, watch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--history", action="store_true", help="with PyTorch's memory history")
    parser.add_argument("--profiler", action="store_true", help="under PyTorch's profiler")
    parser.add_argument("--backend", help="of that profiler")
    options = parser.parse_args()
    # As in most programs, CUDA starts before PyTorch's profiler does.
    torch.cuda.synchronize()
    if options.history:
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    if options.profiler:
        with profiler_with(options.backend) as profile:
            figures = tasks[options.task]()
        figures |= {"kernels": kernels_in(profile), **versions()}
    else:
        figures = tasks[options.task]()
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
