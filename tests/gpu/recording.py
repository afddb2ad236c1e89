"""Runs programs with Tidemark and without, and reads what was recorded."""

import collections
import json
import math
import os
import subprocess


def output_of(command, variables=None):
    done = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(variables or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=240,
    )
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise RuntimeError(f"{words} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def objects_in(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


class Recording:
    """One run of `command` under `tidemark run`. `told` is what the program printed."""

    def __init__(self, tidemark, capture, command, variables=None, flags=()):
        self.tidemark, self.capture = tidemark, capture
        self.told = objects_in(
            output_of([tidemark, "run", *flags, "-o", capture, "--", *command], variables)
        )

    def report(self):
        return json.loads(output_of([self.tidemark, "report", self.capture, "--json"]))

    def events(self):
        """The JSONL export's lines by type. A block has its site's fields, `freed` and `end`."""
        exported = self.capture.with_suffix(".jsonl")
        output_of([self.tidemark, "export", self.capture, "--format", "jsonl", "-o", exported])
        events = collections.defaultdict(list)
        for line in objects_in(exported.read_text(errors="replace")):
            if isinstance(line.get("address"), str):
                line["address"] = int(line["address"], 0)
            events[line["type"]].append(collections.defaultdict(int, line))
        exported.unlink()
        sites = {site["id"]: site for site in events["site"]}
        ends = {free["id"]: free["time"] for free in events["free"]}
        for block in events["alloc"]:
            block.update({**sites.get(block["site"], {}), **block})
            block.update(freed=block["id"] in ends, end=ends.get(block["id"], math.inf))
        for notice in events["notice"]:
            print(f"  notice: {notice['text']}")
        return events
