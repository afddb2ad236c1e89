"""Runs programs with Tidemark and without, and reads what was recorded."""

import collections
import json
import math
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Command = Sequence[str | Path]
Variables = Mapping[str, str]


class CheckError(Exception):
    """The check cannot go on, and has failed."""


def start(command: Command, variables: Variables | None = None) -> subprocess.Popen[str]:
    """The command shares this process's standard error, which is the log."""
    print("$", *(f"{name}={value}" for name, value in (variables or {}).items()), end=" ")
    print(shlex.join(map(str, command)))
    environment = {**os.environ, **(variables or {})}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, errors="replace"
    )


def require_success(process: subprocess.Popen[str], command: Command) -> None:
    if process.wait() != 0:
        words = " ".join(Path(word).name for word in command)
        raise CheckError(f"status {process.returncode} from: {words}")


def output_of(command: Command) -> str:
    process = start(command)
    output, _ = process.communicate()
    require_success(process, command)
    return output


def told_by(command: Command, variables: Variables | None = None) -> list[Json]:
    """The JSON objects that a program prints, one on each line. There is at least one."""
    told = []
    with start(command, variables) as process:
        for line in process.stdout or ():
            print(f"> {line.rstrip()}")
            if line.startswith("{"):
                told.append(json.loads(line))
    require_success(process, command)
    if not told:
        raise CheckError("the program printed no figures")
    return told


def named(items: list[Json], name: str) -> Json:
    """Empty if there is none, so that each of its figures fails by itself."""
    return next((item for item in items if item["name"] == name), {})


class Recording:
    """A capture. `told` is what the recorded program printed."""

    def __init__(self, tidemark: Path, capture: Path, told: list[Json]) -> None:
        self.tidemark, self.capture, self.told = tidemark, capture, told
        self.report: Json = json.loads(output_of([tidemark, "report", capture, "--json"]))

    def pool(self, name: str) -> Json:
        return named(self.report["pools"], name)

    def place(self, device: int | None) -> Json:
        """A device's totals, or for None the host's."""
        return next((place for place in self.report["places"] if place["device"] == device), {})

    def kernels(self, part_of_name: str = "") -> int:
        return sum(
            row["count"]
            for row in self.report["kernels"]
            if row["kind"] == "kernel" and part_of_name in row["name"]
        )

    def warnings(self) -> list[str]:
        caveats = self.report["caveats"]
        return [
            each["message"] for each in caveats if each["warning"] and each["kind"] != "sampled"
        ]

    def events(self) -> dict[str, list[Json]]:
        """The JSONL export's lines by type. A block has its site's fields, `freed` and `end`."""
        exported = self.capture.with_suffix(".jsonl")
        output_of([self.tidemark, "export", self.capture, "--format", "jsonl", "-o", exported])
        events: dict[str, list[Json]] = collections.defaultdict(list)
        with exported.open(errors="replace") as lines:
            for line in map(json.loads, lines):
                if isinstance(line.get("address"), str):
                    line["address"] = int(line["address"], 0)
                events[line["type"]].append(collections.defaultdict(int, line))
        exported.unlink()
        sites = {site["id"]: site for site in events["site"]}
        ends = {free["id"]: free["time"] for free in events["free"]}
        for block in events["alloc"]:
            block.update({**sites.get(block["site"], {}), **block})
            block.update(freed=block["id"] in ends, end=ends.get(block["id"], math.inf))
        return events


def launched_in(zone: str, kernels: list[Json]) -> list[Json]:
    return [kernel for kernel in kernels if (kernel["launch"] or {}).get("zone") == zone]
