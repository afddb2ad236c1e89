"""A training loop that prints what PyTorch itself knows of it. It knows nothing of Tidemark, unless
it is given --watch."""

import json
import os
import sys

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.BatchNorm1d(width)
        self.mix = nn.Sequential(nn.Linear(width, width), nn.GELU())

    def forward(self, x):
        return x + self.mix(self.norm(x))


def size_of(tensors):
    return sum(tensor.nbytes for tensor in tensors)


def train(outputs):
    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(64, 256), Block(256), Block(256), nn.Linear(256, 10))
    optimizer = torch.optim.Adam(model.parameters())
    if "--watch" in sys.argv:
        import tidemark

        tidemark.torch.watch(model, optimizer)
    for _ in range(4):
        output = model(torch.randn(512, 64))  # each step's output
        loss = output.square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
        outputs.append(output.detach())
    return {
        "loss": loss.item(),
        "parameters": size_of(model.parameters()),
        "buffers": size_of(model.buffers()),
        "state": size_of(t for state in optimizer.state.values() for t in state.values()),
    }


def memory_events(profiler):
    profiler.export_chrome_trace("trace.json")
    with open("trace.json") as trace:
        events = [event for event in json.load(trace)["traceEvents"] if event["name"] == "[memory]"]
    return [(event["args"]["Bytes"], event["args"]["Total Allocated"]) for event in events]


torch.set_num_threads(1)
outputs = []
if "--profiler" in sys.argv:
    earlier = torch.empty(1000)
    with torch.profiler.profile(profile_memory=True) as profiler:
        del earlier
        facts = train(outputs)
    facts["events"] = memory_events(profiler)
else:
    facts = train(outputs)
print(json.dumps(facts), flush=True)
os._exit(0)  # as a job that is killed, with its list still alive
