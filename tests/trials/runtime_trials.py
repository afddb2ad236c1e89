"""Programs whose runtime maps a heap of its own, which must not be called a leak.

Each keeps 64 MiB in use to its end, and prints the size of its heap as its runtime counts it.
"""

from functools import partial

from trial import Bench, Row, Trial, Workload

WORKLOADS = {
    "go": Workload("./heap", 'go build -o heap "$PROGRAMS/heap.go"'),
    "go-stripped": Workload("./heap", 'go build -ldflags=-s -o heap "$PROGRAMS/heap.go"'),
    "node": Workload("node heap.js", 'cp "$PROGRAMS/heap.js" .'),
    "java": Workload("java Heap", 'javac -d . "$PROGRAMS/Heap.java"'),
}


def run_runtime_trial(workload: Workload, bench: Bench) -> Row:
    report, output = bench.record(workload)
    leaked = sum(group["bytes"] for group in report["leaks"] if group["pool"] == "mmap")
    mapped = sum(pool["peak_bytes"] for pool in report["pools"] if pool["name"] == "mmap")
    # A heap that was not recorded at all would be no leak either.
    return Row(leaked, 0, {"no leak": leaked == 0, "heap recorded": mapped >= 0.9 * int(output)})


TRIALS = [
    Trial(name, "leaked mappings", "its source", partial(run_runtime_trial, workload))
    for name, workload in WORKLOADS.items()
]
