"""Attaches to a busy program and leaves it, hundreds of times, while its answers are checked."""

import json
import select
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

from drivers import redis_workload
from trial import PROGRAMS, ROUNDS, Bench, Row, Running, Trial, TrialError

# Reading a capture takes longer than making it, so only one in so many is read.
ROUNDS_PER_REPORT = 25
HANG_SECONDS = 60
APPS = PROGRAMS.parents[1] / "attach/apps"
# Under Yama, a process can be traced by others than its ancestors only if it says so.
ALLOW_TRACING = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def tidemarks_areas(pid: int) -> int:
    """Counts the library, the buffers and the pages of hooks, which are code with no file."""
    areas = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    return sum(
        "tidemark" in " ".join(area[5:]) or area[1:2] + area[5:] == ["r-xp"] for area in areas
    )


def visit_repeatedly(bench: Bench, pid: int, is_well: Callable[[], bool]) -> Row:
    """Stops at the first round that goes wrong."""
    capture = bench.folder / "run.tide"
    command = [str(bench.tidemark), "attach", str(pid), "-o", str(capture), "--duration", "20ms"]
    good_rounds = first_areas = 0
    are_whole = True
    notes = []
    for number in range(ROUNDS):
        visit = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS)
        if visit.returncode != 0 or "still in" in visit.stderr or not is_well():
            notes.append(f"Round {number + 1} went wrong: {visit.stderr}")
            break
        good_rounds += 1
        first_areas = first_areas or tidemarks_areas(pid)
        if number % ROUNDS_PER_REPORT == 0:
            report = json.loads(bench.read_capture("report", "--json"))
            are_whole &= report["complete"] and report["total"]["allocations"] > 0
            are_whole &= not report["anomaly_groups"] and not report["leaks"]
    checks = {
        "no crash, hang or wrong reply": good_rounds == ROUNDS,
        "whole captures": are_whole,
        "nothing piles up": good_rounds > 0 and tidemarks_areas(pid) == first_areas,
    }
    return Row(good_rounds, ROUNDS, checks, notes)


class RedisLoad(threading.Thread):
    """Sets values of many sizes, and reads each back. It also has redis fork now and then."""

    BATCH = 50

    def __init__(self, folder: Path) -> None:
        super().__init__(daemon=True)
        self.link = socket.socket(socket.AF_UNIX)
        self.link.settimeout(HANG_SECONDS)
        self.link.connect(str(folder / "redis.sock"))
        self.batches = 0
        self.should_end = False

    def run(self) -> None:
        with self.link, self.link.makefile("rb") as replies:
            for batch in count():
                requests = expected = b""
                for number in range(batch * self.BATCH, (batch + 1) * self.BATCH):
                    value = b"%d" % number * (1 + number % 97)
                    requests += b"SET k%d %s\r\nGET k%d\r\n" % (number % 997, value, number % 997)
                    expected += b"+OK\r\n$%d\r\n%s\r\n" % (len(value), value)
                self.link.sendall(requests + (b"BGSAVE\r\n" if batch % 100 == 0 else b"PING\r\n"))
                if self.should_end or replies.read(len(expected)) != expected:
                    return
                replies.readline()
                self.batches += 1
                time.sleep(0.001)

    def is_well(self) -> bool:
        before = self.batches
        while self.is_alive() and self.batches == before:
            time.sleep(0.001)
        return self.is_alive()


def visit_redis(bench: Bench) -> Row:
    rows: list[Row] = []

    def drive(running: Running) -> None:
        load = RedisLoad(running.folder)
        load.start()
        rows.append(visit_repeatedly(bench, running.launcher.pid, load.is_well))
        load.should_end = True
        load.join()

    bench.run("attach", ["python3", "-c", ALLOW_TRACING], redis_workload(drive))
    return rows[0]


def visit_storm(bench: Bench) -> Row:
    bench.folder.mkdir(parents=True)
    for options in ("-shared -o plug_in.so", APPS / "plug_in.c"), ("-o storm", APPS / "storm.c"):
        compiler = ["cc", "-g", "-O1", "-fno-builtin", "-fPIC", "-D_GNU_SOURCE"]
        subprocess.run([*compiler, *options[0].split(), options[1]], cwd=bench.folder, check=True)
    with subprocess.Popen(
        ["./storm", "./plug_in.so"],
        cwd=bench.folder,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as storm:
        orders, answers = storm.stdin, storm.stdout

        def has_answered() -> bool:
            assert answers
            is_ready = select.select([answers], [], [], HANG_SECONDS)[0]
            return bool(is_ready) and answers.readline() == b"done\n"

        def is_well() -> bool:
            assert orders
            return storm.poll() is None and bool(orders.write(b"\n")) and has_answered()

        try:
            if not has_answered():
                raise TrialError("the program did not start")
            return visit_repeatedly(bench, storm.pid, is_well)
        finally:
            storm.kill()


TRIALS = [
    Trial("attach-redis", "good rounds", "its replies", visit_redis),
    Trial("attach-storm", "good rounds", "its own checks", visit_storm),
]
