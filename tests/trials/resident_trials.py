"""Real programs, with the explained part of their resident peak beside the kernel's figure.

Each does its work and then waits, so that the trial can read the kernel's peak from outside. A
program whose allocator counts its live bytes prints that count first.
"""

import http.client
import json
import re
import socket
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from drivers import call_redis, children_of, redis_used_memory, redis_workload, wait_until
from trial import BUILD, TOOLS, Bench, Row, Running, Trial, TrialError, Workload

LEAST_EXPLAINED = 0.95
PEAK_TOLERANCE = 0.02
COUNTER_TOLERANCE = 0.01
NGINX_CONNECTIONS = 400


def jemalloc_size_class(size: int) -> int:
    step = 8 if size <= 8 else max(16, (1 << (size - 1).bit_length()) // 8)
    return -(-max(size, 1) // step) * step


def glibc_chunk(size: int) -> int:
    return max(32, (size + 8 + 15) // 16 * 16)


@dataclass(frozen=True)
class Counter:
    """How an allocator counts its live bytes."""

    name: str
    rounded: Callable[[int], int]
    # Its blocks are those whose call stack is LIKE this, in SQL.
    stacks: str = "%"


@dataclass(frozen=True)
class Subject:
    workload: Workload
    counter: Counter | None = None
    runtime_heap: str = ""  # the one opaque heap that counts as explained


def printed_count(running: Running) -> int:
    output = running.folder.parent / "tidemark.out"
    wait_until(running, "finish its work", lambda: output.read_text().endswith("\n"))
    return int(output.read_text())


def load_redis(running: Running) -> int:
    wait_until(running, "listen", (running.folder / "redis.sock").exists)
    for load in ("set -d 1000", "set -d 90", "hset,sadd,zadd,lpush"):
        call_redis(running, "redis-benchmark", f"-c 8 -P 16 -n 80000 -r 1000000 -t {load}")
    return redis_used_memory(running)


def load_nginx(running: Running) -> int:
    """Each reply is compressed and stays under way, since the clients read little of it."""
    address = running.folder / "nginx.sock"
    wait_until(running, "listen", address.exists)
    replies = []
    for _ in range(NGINX_CONNECTIONS):
        client = http.client.HTTPConnection("localhost")
        client.sock = socket.socket(socket.AF_UNIX)
        client.sock.connect(str(address))
        client.request("GET", "/numbers.txt", headers={"Accept-Encoding": "gzip"})
        replies.append((client, client.getresponse()))
    if any(reply.status != http.HTTPStatus.OK for _, reply in replies):
        raise TrialError("nginx did not serve its file")
    return 0


def kernel_peaks(running: Running) -> dict[int, int]:
    """Returns the highest RSS of each of the collector's children."""
    peaks = {}
    for child in chain.from_iterable(map(children_of, children_of(running.launcher.pid))):
        if peak := re.search(r"^VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text(), re.M):
            peaks[child] = int(peak[1]) << 10
    return peaks


def live_bytes_as_counted(bench: Bench, counter: Counter) -> int:
    database = bench.folder / "run.db"
    bench.read_capture("export", "--format", "sqlite", "-o", str(database))
    query = """SELECT size, count(*) FROM blocks LEFT JOIN stacks ON stacks.id = blocks.stack
               WHERE end_ns IS NULL AND pool = 'malloc' AND ifnull(text, '') LIKE ? GROUP BY size"""
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute(query, (counter.stacks,)).fetchall()
    database.unlink()
    return sum(counter.rounded(size) * count for size, count in rows)


def run_resident_trial(subject: Subject, load: Callable[[Running], int], bench: Bench) -> Row:
    counts: list[int] = []
    peaks: dict[int, int] = {}

    def drive(running: Running) -> None:
        counts.append(load(running))
        peaks.update(kernel_peaks(running))

    bench.run("tidemark", bench.recorder(), replace(subject.workload, drive=drive))
    report = json.loads(bench.read_capture("report", "--json"))
    resident = report["resident"]
    peak = peaks[report["process"]["pid"]] - resident["own_bytes"]
    explained = sum(
        part["bytes"]
        for part in resident["parts"]
        if part["kind"] not in ("unexplained", "opaque_heap")
        or part["name"] == subject.runtime_heap
    )
    checks = {
        f"{explained / peak:.1%} explained": explained >= LEAST_EXPLAINED * peak,
        "same peak": abs(resident["peak_bytes"] - peak) <= PEAK_TOLERANCE * peak,
    }
    if subject.runtime_heap:
        checks[f"most is {subject.runtime_heap}"] = (
            resident["parts"][0]["name"] == subject.runtime_heap
        )
    if subject.counter:
        error = live_bytes_as_counted(bench, subject.counter) / counts[0] - 1
        checks[f"{error:+.2%} from {subject.counter.name}"] = abs(error) <= COUNTER_TOLERANCE
    return Row(explained, peak, checks)


def python_subject(python: Path, job: str, counter: Counter | None = None) -> Subject:
    return Subject(Workload(f"{python} jobs.py {job}", 'cp "$PROGRAMS/jobs.py" .'), counter)


ARROW_COUNTER = Counter("total_allocated_bytes", int, "%arrow::%MemoryPool%")
SUBJECTS = {
    "rust": Subject(
        Workload(
            "./index",
            'rustc -O -g "$PROGRAMS/index.rs" -L /usr/lib/x86_64-linux-gnu -l static=jemalloc_pic'
            " -l stdc++",
        ),
        Counter("stats.allocated", jemalloc_size_class),
    ),
    "pyarrow": python_subject(TOOLS / "python", "arrow", ARROW_COUNTER),
    "duckdb": python_subject(TOOLS / "python", "duckdb"),
    "pytorch": python_subject(
        BUILD / "pytorch/bin/python", "torch", Counter("mallinfo2", glibc_chunk)
    ),
    "node": Subject(
        Workload("node heap.js wait", 'cp "$PROGRAMS/heap.js" .'), runtime_heap="V8 heap"
    ),
    "java": Subject(
        Workload("java Heap wait", 'javac -d . "$PROGRAMS/Heap.java"'), runtime_heap="JVM heap"
    ),
    "go": Subject(
        Workload("./heap wait", 'go build -o heap "$PROGRAMS/heap.go"'), runtime_heap="Go heap"
    ),
    "go-static": Subject(
        Workload(
            "./heap wait",
            "go build -ldflags='-s -linkmode external -extldflags -static' -o heap"
            ' "$PROGRAMS/heap.go"',
        ),
        runtime_heap="Go heap",
    ),
}
REDIS = Subject(redis_workload(lambda _: None), Counter("used_memory", jemalloc_size_class))
NGINX = Subject(
    Workload(
        f"{TOOLS}/nginx -p . -e stderr -c nginx.conf",
        'cp "$PROGRAMS/nginx.conf" . && shuf -i 1-600000 >numbers.txt',
    )
)
RUNS = {
    "redis": partial(run_resident_trial, REDIS, load_redis),
    "nginx": partial(run_resident_trial, NGINX, load_nginx),
    **{
        name: partial(run_resident_trial, subject, printed_count)
        for name, subject in SUBJECTS.items()
    },
}
TRIALS = [Trial(f"rss-{name}", "explained bytes", "VmHWM", run) for name, run in RUNS.items()]
