"""Data jobs. Each prints its allocator's count of live bytes, or 0, and then waits."""

import ctypes
import signal
import sys


def report(count):
    print(count, flush=True)
    signal.pause()


def arrow():
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    rows = 4_000_000
    random = np.random.default_rng(0)
    table = pa.table({"key": random.integers(0, 500_000, rows), "value": random.random(rows)})
    table = table.append_column("name", pc.cast(table["key"], pa.string()))
    sums = table.group_by("name").aggregate([("value", "sum")])
    joined = table.join(sums, "name").sort_by("value")
    report(pa.total_allocated_bytes())
    return joined


def duckdb():
    import duckdb

    database = duckdb.connect()
    database.execute(
        "CREATE TABLE t AS SELECT i, md5(i::TEXT) AS name, i % 100003 AS k"
        " FROM range(4e6::INT) r(i)"
    )
    database.execute(
        "CREATE TABLE u AS SELECT k, list(a.name ORDER BY a.name) AS names"
        " FROM t a JOIN t b USING (i, k) GROUP BY k"
    )
    report(0)


class MallocInfo(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t)
        for name in [
            *("arena", "ordblks", "smblks", "hblks", "hblkhd"),
            *("usmblks", "fsmblks", "uordblks", "fordblks", "top"),
        ]
    ]


def torch():
    import torch

    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(5):
        model(torch.randn(16, 128, 256)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocInfo
    heap = mallinfo2()
    report(heap.uordblks + heap.hblkhd)


{"arrow": arrow, "duckdb": duckdb, "torch": torch}[sys.argv[1]]()
