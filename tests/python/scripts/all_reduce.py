"""One rank of a job in which rank 1 holds more."""

import torch
from torch import distributed

distributed.init_process_group("gloo")
held = torch.ones((1 + 15 * distributed.get_rank()) << 20)
total = torch.ones(1)
distributed.all_reduce(total)
assert total.item() == 2
distributed.destroy_process_group()
