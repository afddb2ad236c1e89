"""A DataLoader whose workers copy their parent's list by reading it. It then waits for SIGTERM."""

import signal
import sys
from pathlib import Path

from torch.utils.data import DataLoader

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
names = [f"image_{number:0100}.png" for number in range(600_000)]
loader = DataLoader(
    names, batch_size=1000, shuffle=True, num_workers=3, collate_fn=len, persistent_workers=True
)
assert sum(loader) == len(names)
Path("loaded").touch()
signal.pause()
