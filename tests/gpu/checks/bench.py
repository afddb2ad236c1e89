"""What a check works with: it records programs, and prints a verdict on each figure."""

import argparse
import os
from pathlib import Path
from typing import Any

from recording import Command, Recording, Variables, told_by

BUNDLE = Path(__file__).resolve().parents[1]
MIB = 1 << 20
# How each line of a check's results begins.
PASS, FAIL, NOTE, NOT_RUN = "  pass  ", "  FAIL  ", "  note  ", "  NOT RUN  "


class MissingError(Exception):
    """The machine lacks something that the check needs."""


def cupti_of_last_resort() -> str:
    """The machine's own copy suits its driver best, and Tidemark should find that by itself."""
    bundled = max((BUNDLE / "lib/cupti").iterdir())
    toolkits = [os.environ.get("CUDA_HOME", ""), "/usr/local/cuda"]
    folders = "lib64", "extras/CUPTI/lib64"
    places = [Path(root, folder, bundled.name) for root in toolkits if root for folder in folders]
    return "" if any(place.exists() for place in places) else str(bundled)


class Bench:
    def __init__(self, options: argparse.Namespace, number: int) -> None:
        self.options, self.number = options, number
        self.figures = self.failures = 0

    def verdict(self, passed: bool, line: str) -> None:
        self.failures += not passed
        print(f"{PASS if passed else FAIL}{line}")

    def note(self, line: str) -> None:
        print(f"{NOTE}{line}")

    def compare(self, what: str, ours: Any, source: str, theirs: Any, slack: float = 0) -> None:
        passed = ours == theirs or (slack > 0 and ours is not None and abs(ours - theirs) <= slack)
        within = f" (within {slack:.0f})" if slack else ""
        self.verdict(passed, f"{what}: Tidemark {ours}, {source} {theirs}{within}")

    def measure(self, what: str, ours: Any, source: str, theirs: Any, slack: float = 0) -> None:
        """Compares with a figure that must be large enough to tell a recording from none."""
        self.figures += 1
        if theirs > slack:
            self.compare(what, ours, source, theirs, slack)
        else:
            self.verdict(False, f"{what}: {source} gives only {theirs}, which would prove nothing")

    def record(
        self,
        name: str,
        command: Command,
        variables: Variables | None = None,
        *,
        sampled: bool = False,
        whole: bool = True,
    ) -> Recording:
        """Runs a command under `tidemark run`. Sampling leaves tensors and the GPU exact."""
        capture = self.options.captures / f"{self.number}-{name}.tide"
        capture.unlink(missing_ok=True)
        flags = ["--sample", "1M"] if sampled else []
        cupti = {"TIDEMARK_CUPTI": self.options.cupti} if self.options.cupti else {}
        run = [self.options.tidemark, "run", *flags, "-o", capture, "--", *command]
        told = told_by(run, {**cupti, **(variables or {})})
        recording = Recording(self.options.tidemark, capture, told)
        if whole:
            self.require_whole(name, recording)
        return recording

    def require_whole(self, name: str, recording: Recording) -> None:
        report = recording.report
        counts = {**report["anomalies"], "dropped": report["events"]["dropped_gpu_records"]}
        faults = [f"{kind}: {count}." for kind, count in counts.items() if count]
        if report["complete"] and not faults:
            self.verdict(True, f"{name}: the capture is complete, with no anomaly")
        else:
            causes = " ".join(faults + recording.warnings())
            self.verdict(False, f"{name}: the capture is not sound. {causes}")

    def record_with_any_cupti(
        self, name: str, command: Command, variables: Variables | None = None
    ) -> Recording:
        """For a program that, unlike PyTorch, brings no CUPTI of its own."""
        cupti = "" if self.options.cupti else cupti_of_last_resort()
        chosen = {"TIDEMARK_CUPTI": cupti} if cupti else {}
        return self.record(name, command, {**chosen, **(variables or {})})

    def probe(self, *task: str, variables: Variables | None = None) -> Recording:
        return self.record_with_any_cupti("-".join(task), [self.options.probe, *task], variables)
