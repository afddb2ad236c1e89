"""damage.py TIDEMARK JOURNAL_APP ROUNDS

Cuts a real capture at ROUNDS places and flips ROUNDS of its bits, and holds each `report --json`
against the undamaged one and against the app's own account of its blocks.
"""

import json
import os
import random
import re
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

PREAMBLE = 12
HEADER = struct.Struct("<4sIQIIQ")
MEMORY, CHECKPOINT_START, END, SYMBOLS = 3, 6, 11, 12
SECONDS, BYTES = 10, 2 << 30
FIGURES = ("allocations", "frees", "allocated_bytes", "freed_bytes", "peak_bytes", "live_bytes")


def chunks_of(data):
    """The kind, start and end of each."""
    start = PREAMBLE
    while start < len(data):
        _, kind, _, stored, _, _ = HEADER.unpack_from(data, start)
        yield kind, start, start + HEADER.size + stored
        start += HEADER.size + stored


def running_totals(journal):
    totals = [dict.fromkeys(FIGURES, 0)]
    for line in journal.split():
        now = dict(totals[-1])
        now["allocations" if line[0] == "+" else "frees"] += 1
        now["allocated_bytes" if line[0] == "+" else "freed_bytes"] += int(line[1:])
        now["live_bytes"] += int(line)
        now["peak_bytes"] = max(now["peak_bytes"], now["live_bytes"])
        totals.append(now)
    return totals


def events_in(report):
    return report["total"]["allocations"] + report["total"]["frees"]


def figures_of(report):
    """What a checkpoint restores, and what needs no symbols."""
    holders = [
        sorted((group["label"], group["count"], group["bytes"]) for group in report[key])
        for key in ("leaks", "peak_holders")
    ]
    return report["total"], report["zones"], holders


class Trial:
    def __init__(self, tidemark, app, folder):
        self.tidemark = tidemark
        self.file = folder / "journal.tide"
        self.slowest = 0
        copy = shutil.copy(app, folder)
        settings = {"TIDEMARK_OUTPUT": str(self.file), "TIDEMARK_LISTEN": "off"}
        journal = subprocess.check_output([copy, folder / "more.tide"], env=os.environ | settings)
        self.totals = running_totals(journal.decode())
        subprocess.run([tidemark, "report", self.file], check=True, capture_output=True)
        os.remove(copy)  # from here on, names can come only from the capture
        self.data = self.file.read_bytes()
        self.chunks = list(chunks_of(self.data))
        self.end = next(end for kind, _, end in self.chunks if kind == END)
        self.whole = self.report(self.data)
        self.report_up_to = cache(lambda size: self.report(self.data[:size]))

        kinds = Counter(kind for kind, _, _ in self.chunks)
        assert kinds[CHECKPOINT_START] >= 3 and kinds[SYMBOLS] >= 1, kinds
        assert self.whole["complete"] and events_in(self.whole) == len(self.totals) - 1
        assert "take" in self.whole["leaks"][0]["stack"][0]["function"]

    def report(self, data):
        """None if it is refused. Totals must always be the app's own at some instant."""
        self.file.write_bytes(data)
        started = time.monotonic()
        command = [self.tidemark, "report", "--json", self.file]
        done = subprocess.run(command, capture_output=True, timeout=SECONDS, check=False)
        self.slowest = max(self.slowest, time.monotonic() - started)
        if done.returncode == 2 and self.file.name.encode() in done.stderr:
            return None
        assert done.returncode == 0, done
        report = json.loads(done.stdout)
        assert {key: report["total"][key] for key in FIGURES} == self.totals[events_in(report)]
        return report

    def cut(self, size):
        report = self.report(self.data[:size])
        if size < PREAMBLE:
            assert report is None
            return "refused: no whole preamble"
        whole_chunks = [chunk for chunk in self.chunks if chunk[2] <= size]
        assert report == self.report_up_to(whole_chunks[-1][2] if whole_chunks else PREAMBLE)
        for kind, start, _ in reversed(whole_chunks):
            if kind == MEMORY:
                assert events_in(report) > events_in(self.report_up_to(start))
                break
        assert report["complete"] == (size >= self.end) and not report["gaps"]
        return self.judge_complete(report) if report["complete"] else "cut short"

    def flip(self, bit):
        data = bytearray(self.data)
        data[bit // 8] ^= 1 << bit % 8
        report = self.report(data)
        if report is None:
            assert bit // 8 < PREAMBLE
            return "refused: a foreign preamble"
        if report["complete"]:
            assert not PREAMBLE <= bit // 8 < self.end
            return self.judge_complete(report)
        kind, start, _ = next(chunk for chunk in self.chunks if bit // 8 < chunk[2])
        if kind == END:
            assert figures_of(report) == figures_of(self.whole)
            return "cut short"
        (gap,) = report["gaps"]
        assert gap["kind"] == "damaged" and re.search(rf"byte {start}\b", gap["description"]), gap
        is_mended = any(kind == CHECKPOINT_START and at > start for kind, at, _ in self.chunks)
        if is_mended or "No event is missing" in gap["description"]:
            assert figures_of(report) == figures_of(self.whole)
            return "named gap, exact totals"
        assert "the figures stop there" in gap["description"], gap
        assert figures_of(report) == figures_of(self.report_up_to(start))
        return "named gap, totals stop"

    def judge_complete(self, report):
        if report == self.whole:
            return "complete and the same"
        assert figures_of(report) == figures_of(self.whole) and report["symbol_problems"]
        return "complete, warns of lost names"


def main(tidemark, app, rounds):
    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(tidemark, app, Path(folder))
        print(f"{len(trial.data)} bytes in {len(trial.chunks)} chunks")
        for damage, places in ((trial.cut, len(trial.data)), (trial.flip, 8 * len(trial.data))):
            outcomes = Counter()
            for place in chance.choices(range(places), k=int(rounds)):
                try:
                    outcomes[damage(place)] += 1
                except Exception:
                    kept = Path("undamaged.tide").resolve()
                    kept.write_bytes(trial.data)
                    print(f"{damage.__name__} at {place} of {kept}")
                    raise
            print(f"{damage.__name__}: {dict(outcomes)}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"slowest {trial.slowest:.2f} s, largest {peak >> 10} MiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
