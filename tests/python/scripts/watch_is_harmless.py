"""What a watched model must still be able to do."""

import copy
import gc
import pickle
import threading
import warnings
import weakref

import tidemark
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils.checkpoint import checkpoint


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(50, 16, sparse=True)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.head = nn.LazyLinear(4)

    def forward(self, tokens):
        return self.head(checkpoint(self.layer, self.words(tokens), use_reentrant=False))


def run(watched):
    torch.manual_seed(0)
    model, tokens = Model(), torch.randint(50, (8, 6))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    watch = tidemark.torch.watch(model, optimizer) if watched else None

    def closure():
        optimizer.zero_grad()
        loss = model(tokens).sum()
        backward = threading.Thread(target=loss.backward)
        backward.start()
        backward.join()
        return loss

    optimizer.step(closure)
    model.double()
    optimizer.step(closure)
    try:
        model(tokens + 100)
    except IndexError:
        pickle.dumps(copy.deepcopy((model, optimizer)))
    with torch.no_grad():
        results = [model.eval()(tokens), *(p.detach().clone() for p in model.parameters())]
    return results, watch, [weakref.ref(x) for x in (model, optimizer, tokens, model.head.weight)]


torch.set_num_threads(1)
expected, _, _ = run(False)
results, watch, references = run(True)
assert all(map(torch.equal, results, expected))
gc.collect()
assert not any(reference() is not None for reference in references)

watch.stop()
watch.stop()
assert not nn.modules.module._global_forward_hooks
torch.ones(3).atan()

with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    for unreal in FakeTensorMode(), torch.device("meta"):
        with unreal:
            tidemark.torch.watch(nn.Linear(4, 4)).stop()
assert not warned, warned[0]

small = nn.Linear(4, 4)
with tidemark.torch.watch(small):
    small(torch.ones(4).sinh())
