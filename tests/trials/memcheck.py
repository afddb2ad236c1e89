"""Runs a program under Valgrind's memcheck, and reads its verdict on each block left at exit."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from trial import Bench, TrialError, Workload

# A binary's real path, and an address as that file gives it.
Frame = tuple[str, int]

OPTIONS = (
    # Or ordinary integers would point into the heap, and make lost blocks "possibly lost".
    "--aspace-minaddr=0x200000000",
    "--leak-check=full",
    "--show-leak-kinds=all",
    # Otherwise Valgrind has the runtimes free their memory, which a real exit does not do.
    "--run-libc-freeres=no",
    "--run-cxx-freeres=no",
    # One frame for each call, down to the first, also in libraries that have been unloaded.
    "--num-callers=40",
    "--read-inline-info=no",
    "--show-below-main=yes",
    "--keep-debuginfo=yes",
    "--child-silent-after-fork=yes",
    "--vgdb=no",
    "--xml=yes",
    # The log then says where each binary was loaded.
    "-v",
    "-v",
)


@dataclass(frozen=True)
class LossRecord:
    kind: str  # DefinitelyLost, IndirectlyLost, PossiblyLost or StillReachable
    count: int
    bytes: int
    stack: list[Frame]


def read_load_addresses(log: str) -> dict[str, list[int]]:
    addresses = defaultdict(list)
    for path, in_file, in_memory in re.findall(
        r"Reading syms from (.+)\n.* svma (\w+), avma (\w+)", log
    ):
        addresses[path].append(int(in_memory, 16) - int(in_file, 16))
    return addresses


def read_stack(error: ElementTree.Element, loaded_at: dict[str, list[int]]) -> list[Frame]:
    stack = []
    for frame in error.iterfind("stack/frame"):
        path, address = frame.findtext("obj", ""), int(frame.findtext("ip", ""), 16)
        if starts := [start for start in loaded_at.get(path, []) if start <= address]:
            stack.append((path, address - max(starts)))
    return stack


def read_loss_records(xml: Path, log: Path) -> list[LossRecord]:
    try:
        root = ElementTree.parse(xml).getroot()
    except ElementTree.ParseError as error:
        raise TrialError(f"Valgrind did not finish; see {log}") from error
    loaded_at = read_load_addresses(log.read_text(errors="replace"))
    records = []
    for entry in root.iterfind("error"):
        kind = entry.findtext("kind", "")
        if not kind.startswith("Leak_"):
            continue
        # `leakedbytes` includes the blocks that these lead to, which have records of their own.
        direct = re.search(r"\(([\d,]+) direct", entry.findtext("xwhat/text", ""))
        size = direct[1].replace(",", "") if direct else entry.findtext("xwhat/leakedbytes", "")
        count = entry.findtext("xwhat/leakedblocks", "")
        stack = read_stack(entry, loaded_at)
        records.append(LossRecord(kind.removeprefix("Leak_"), int(count), int(size), stack))
    return records


def run_memcheck(bench: Bench, workload: Workload) -> list[LossRecord]:
    xml, log = bench.folder / "valgrind.xml", bench.folder / "valgrind.log"
    bench.run(
        "valgrind", ["valgrind", *OPTIONS, f"--xml-file={xml}", f"--log-file={log}"], workload
    )
    return read_loss_records(xml, log)
