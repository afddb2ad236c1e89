"""A plain training loop. It prints its peaks and step times as PyTorch sees them, as JSON."""

import json
import statistics
import sys
import time

import torch


def step_seconds(width, batch, steps):
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).to("cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        model(torch.randn(batch, 256, width, device="cuda")).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[steps // 4 :])


if "--history" in sys.argv:
    torch.cuda.memory._record_memory_history(max_entries=100_000)
figures = {"step": step_seconds(1024, 16, 40), "small_step": step_seconds(64, 1, 200)}
figures["allocated"] = torch.cuda.max_memory_allocated()
figures["reserved"] = torch.cuda.max_memory_reserved()
print(json.dumps(figures))
