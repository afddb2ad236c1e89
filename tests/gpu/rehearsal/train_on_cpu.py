"""Runs programs/train.py with real tensors on the CPU. Only its tally is a kernel, a simulated one.

PyTorch's profiler stands in for torch.cuda's figures: it gives the peak of the CPU's tensors, and
the number of the tally's calls.
"""

import itertools
import sys
from pathlib import Path
from unittest import mock

import simulated_gpu
import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "programs"))
import train

TALLY = simulated_gpu.allocate(512)
memory = torch.profiler.profile(profile_memory=True)


def peak_of_tensors():
    memory.stop()
    events = [e for e in memory.profiler.kineto_results.events() if e.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events))


def launch_tally(tensor):
    simulated_gpu.launch("bitwise_not_kernel", TALLY)
    return tensor


def tallies_in(profile):
    assert count_real_kernels(profile) == 0
    events = profile.profiler.kineto_results.events()
    return sum(event.name() == "aten::bitwise_not_" for event in events)


def unchanged(function=None, *_, **__):
    return function or unchanged


# Optimizers and the profiler import the compiler, which would be most of a rehearsal's time.
torch._dynamo = sys.modules["torch._dynamo"] = mock.Mock(disable=unchanged)
torch._inductor = sys.modules["torch._inductor"] = mock.Mock()
sys.modules["torch._inductor.config"] = torch._inductor.config
torch._inductor.config.triton.cudagraphs = False

operators = torch.library.Library("aten", "IMPL")
operators.impl("bitwise_not_", launch_tally, "CPU")
torch.set_num_threads(1)
torch.cuda.synchronize = lambda: simulated_gpu.library.cudaDeviceSynchronize()
torch.cuda.reset_peak_memory_stats = memory.start
torch.cuda.max_memory_allocated = peak_of_tensors
torch.cuda.max_memory_reserved = lambda: 1 << 30
torch.cuda.memory._record_memory_history = lambda max_entries: None
count_real_kernels, train.kernels_in = train.kernels_in, tallies_in
# The backends that share CUPTI need a real GPU.
train.profiler_with = lambda backend: torch.profiler.profile()
train.DEVICE, train.POOL = "cpu", "torch:cpu"
train.LARGE = train.SMALL = train.SHORT = train.Size(width=16, layers=2, batch=1, length=4, steps=3)
train.main()
