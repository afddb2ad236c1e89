"""Compares Tidemark's verdicts with Valgrind's, call site by call site."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from memcheck import Frame, LossRecord
from trial import Row, TrialError

Site = tuple[Frame, ...]

# Each tool cuts a deep stack at its own depth, so only this many frames are compared.
SITE_FRAMES = 12
NOTED_SITES = 5

real_path = cache(os.path.realpath)


@dataclass
class Verdicts:
    """One tool's view of one site."""

    lost_count: int = 0
    lost_bytes: int = 0
    # For the blocks that are not lost: Valgrind's kinds, or Tidemark's holders.
    kept: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        kept = [f"{count} {how}" for how, count in self.kept.most_common(2)]
        return ", ".join([f"{self.lost_count} lost ({self.lost_bytes:,} B)", *kept])


class SiteNames:
    """A report joins the calls on one line, or in one function that has no lines, so sites do too.

    The capture's JSONL export has every address that was on a stack, with its function and line.
    """

    def __init__(self, exported: Iterable[str]) -> None:
        first_on_line: dict[tuple[str, str, str, int], Frame] = {}
        self.joined: dict[Frame, Frame] = {}
        for line in exported:
            if not line.startswith('{"type":"stack"'):
                continue
            for frame in json.loads(line)["frames"]:
                if {"module", "function", "offset"} <= frame.keys() and not frame.get("inlined"):
                    path = real_path(frame["module"])
                    place = (path, frame["function"], frame.get("file", ""), frame.get("line", 0))
                    call = (path, int(frame["offset"], 16))
                    self.joined[call] = first_on_line.setdefault(place, call)

    def site_of(self, stack: Iterable[Frame]) -> Site:
        calls = [(real_path(path), at) for path, at in stack if path and "/vgpreload_" not in path]
        # A thread begins in clone3, but in clone under Valgrind.
        while calls and calls[-1][0].endswith("/libc.so.6"):
            calls.pop()
        return tuple(self.joined.get(call, call) for call in calls[:SITE_FRAMES])


def tidemark_sites(report: Any, names: SiteNames) -> defaultdict[Site, Verdicts]:
    sites: defaultdict[Site, Verdicts] = defaultdict(Verdicts)
    for group in report["leaks"] + report["reachable"] + report["runtime_kept"]:
        # Inlined functions repeat the address of the function that contains them.
        calls = [frame for frame in group["stack"] if not frame["inlined"]]
        verdicts = sites[names.site_of((frame["module"], frame["offset"]) for frame in calls)]
        if "verdict" in group:
            verdicts.lost_count += group["count"]
            verdicts.lost_bytes += group["bytes"]
        else:
            verdicts.kept[f"held by {group.get('held_by', 'a runtime')}"] += group["count"]
    return sites


def valgrind_sites(records: list[LossRecord], names: SiteNames) -> defaultdict[Site, Verdicts]:
    sites: defaultdict[Site, Verdicts] = defaultdict(Verdicts)
    for record in records:
        verdicts = sites[names.site_of(record.stack)]
        if record.kind in ("DefinitelyLost", "IndirectlyLost"):
            verdicts.lost_count += record.count
            verdicts.lost_bytes += record.bytes
        else:
            verdicts.kept[record.kind] += record.count
    return sites


def is_false_leak(ours: Verdicts, theirs: Verdicts) -> bool:
    """Two runs may differ in how often they reach a site that loses all of its blocks."""
    loses_all = theirs.lost_count > 0 and not theirs.kept
    return ours.lost_count > theirs.lost_count and not loses_all


def compare_leaks(report: Any, records: list[LossRecord], names: SiteNames) -> Row:
    if not report["scan"]["done"]:
        raise TrialError(f"no scan was made: {report['scan']['reason']}")
    ours, theirs = tidemark_sites(report, names), valgrind_sites(records, names)
    definite = {
        names.site_of(record.stack) for record in records if record.kind == "DefinitelyLost"
    }
    false = {site for site in ours if is_false_leak(ours[site], theirs[site])}
    missed = {site for site in definite if ours[site].lost_count == 0}

    differing = [site for site in ours | theirs if ours[site].lost_bytes != theirs[site].lost_bytes]
    differing.sort(key=lambda site: (site not in false, site not in missed, site))
    notes = [
        " < ".join(f"{os.path.basename(path)}+{at:#x}" for path, at in site[:4])
        + f"\n    Tidemark: {ours[site]}. Valgrind: {theirs[site]}."
        for site in differing[:NOTED_SITES]
    ]
    if len(differing) > NOTED_SITES:
        notes.append(f"{len(differing) - NOTED_SITES} more sites differ.")
    return Row(
        answer=report["lost_bytes"],
        reference=sum(verdicts.lost_bytes for verdicts in theirs.values()),
        checks={
            f"{len(false)} false sites": not false,
            f"{len(definite) - len(missed)} of {len(definite)} sites found": not missed,
        },
        notes=notes,
    )
