"""What a run prints, and the three files that it leaves: summary.txt, checks.log, captures.zip."""

import collections
import re
import textwrap
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

from bench import FAIL, MIB, NOT_RUN, NOTE, PASS

CAPTURE_BYTES = 15 * MIB
# These keep the summary within 8,000 characters, for consoles that show only the end.
LINES_FOR_EACH_CHECK, LINE_WIDTH = 2, 200


class Outcome(NamedTuple):
    word: str  # pass, FAIL, TIMEOUT or NOT RUN
    output: str

    def lines(self, *beginnings: str) -> list[str]:
        return [line for line in self.output.splitlines() if line.startswith(beginnings)]

    def details(self) -> list[str]:
        """A program that broke off has usually said why in its last line."""
        failures = self.lines(FAIL, NOT_RUN)
        if failures and failures[-1].startswith(f"{FAIL}status "):
            last_command = self.output.rpartition("\n$ ")[2]
            failures += re.findall(r"(?m)^(?!tidemark: )\w.*", last_command.partition("\n")[2])[-1:]
        return failures or self.lines(NOTE)


class Row(NamedTuple):
    number: int
    title: str
    seconds: float
    outcome: Outcome


def machine() -> list[str]:
    """The driver's version and the GPUs' models, which a figure means little without."""
    driver = Path("/proc/driver/nvidia")
    files = [*driver.glob("version"), *driver.glob("gpus/*/information")]
    return list(dict.fromkeys(" ".join(file.read_text().split("\n")[0].split()) for file in files))


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder, self.log = folder, folder / "checks.log"
        self.rows: list[Row] = []
        folder.mkdir(parents=True, exist_ok=True)
        # An earlier run's results must not be taken for this one's.
        for name in "summary.txt", "checks.log", "captures.zip":
            (folder / name).unlink(missing_ok=True)

    def begin(self, number: int, title: str) -> None:
        self.current = number, title, time.monotonic()
        print(f"{number}. {title}")
        with self.log.open("a") as log:
            print(f"\n{number}. {title}", file=log)

    def end(self, outcome: Outcome) -> None:
        number, title, began = self.current
        self.rows.append(Row(number, title, time.monotonic() - began, outcome))
        verdicts = "\n".join(outcome.lines(PASS, FAIL, NOTE, NOT_RUN))
        print(verdicts if outcome.word in ("pass", "NOT RUN") else outcome.output.rstrip())

    def all_passed(self) -> bool:
        return all(row.outcome.word == "pass" for row in self.rows)

    def keep_small_captures(self, captures: Path) -> None:
        """Those of the checks that did not pass come first, and the smaller before the larger."""
        found = [
            (row.outcome.word == "pass", capture.stat().st_size, capture)
            for row in self.rows
            for capture in captures.glob(f"{row.number}-*.tide")
        ]
        room = CAPTURE_BYTES
        archive = self.folder / "captures.zip"
        archive.touch(mode=0o600)  # as private as the captures themselves
        with zipfile.ZipFile(archive, "w") as kept:
            for _, size, capture in sorted(found):
                if size <= room:
                    kept.write(capture, capture.name)
                    room -= size

    def summary(self) -> str:
        lines = ["", "Summary", *machine()]
        for number, title, seconds, outcome in self.rows:
            lines.append(f"{number:2}. {outcome.word:7} {seconds:4.0f} s  {title}")
            details = outcome.details()
            shown = details[:LINES_FOR_EACH_CHECK]
            lines += [f"      {textwrap.shorten(line, LINE_WIDTH)}" for line in shown]
            if len(details) > len(shown):
                lines.append(f"      and {len(details) - len(shown)} more")
        words = collections.Counter(row.outcome.word for row in self.rows)
        lines.append(
            f"{words['pass']} passed, {words['FAIL']} failed, {words['TIMEOUT']} timed out and"
            f" {words['NOT RUN']} could not run, in {sum(row.seconds for row in self.rows):.0f} s."
        )
        lines.append(f"The summary, the log and small captures are in {self.folder}.")
        return "\n".join(lines)

    def conclude(self, text: str) -> None:
        print(text)
        (self.folder / "summary.txt").write_text(text.lstrip() + "\n")
