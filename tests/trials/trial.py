"""What every kind of trial shares: its row of the table, and running a program under Tidemark."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parent / "programs"
BUILD = PROGRAMS.parents[2] / "build"
TOOLS = BUILD / "trial-tools" / "bin"
# For the trials that repeat something to find a race.
ROUNDS = int(os.environ.get("TIDEMARK_TRIAL_ROUNDS", "500"))
# It only ends a run that hangs. Valgrind on a busy machine is slow.
TIMEOUT_SECONDS = 600


class TrialError(Exception):
    """There is no answer to compare, which makes the row wrong."""


@dataclass(frozen=True)
class Row:
    answer: int
    reference: int
    # The row is right if all of these hold.
    checks: dict[str, bool]
    # Sentences that explain a difference, printed below the table.
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Running:
    """A program that has been started, for a workload to drive."""

    launcher: subprocess.Popen[bytes]
    folder: Path

    def require_alive(self) -> None:
        if self.launcher.poll() is not None:
            raise TrialError(f"the program ended early, with status {self.launcher.returncode}")


@dataclass(frozen=True)
class Workload:
    command: str
    # A shell script that makes the program's input in its empty working folder.
    prepare: str = ""
    # For a program that does not end by itself. It gets SIGTERM when this returns.
    drive: Callable[[Running], None] | None = None
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Bench:
    """One trial's folder. It keeps the capture and each tool's output for a closer look."""

    tidemark: Path
    folder: Path

    def run(self, tool: str, launcher: Sequence[str], workload: Workload) -> str:
        """Returns the program's output. Each run has the same paths, input and variables."""
        work = self.folder / "work"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(work),
            "PWD": str(work),
            "LANG": "C.UTF-8",
            "PROGRAMS": str(PROGRAMS),
            **workload.environment,
        }
        output, errors = self.folder / f"{tool}.out", self.folder / f"{tool}.err"
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            script = ["bash", "-ec", workload.prepare]
            if subprocess.call(script, cwd=work, env=environment, stdout=stderr, stderr=stderr):
                raise TrialError(f"its input could not be made; see {errors}")
            process = subprocess.Popen(
                [*launcher, *shlex.split(workload.command)],
                cwd=work,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            if workload.drive:
                workload.drive(Running(process, work))
                process.terminate()
            status = process.wait(TIMEOUT_SECONDS)
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        ended_as_asked = workload.drive and status in (-signal.SIGTERM, 128 + signal.SIGTERM)
        if status != 0 and not ended_as_asked:
            raise TrialError(f"it ended with status {status} under {tool}; see {errors}")
        return output.read_text(errors="replace")

    def recorder(self) -> list[str]:
        return [str(self.tidemark), "run", "-o", str(self.folder / "run.tide"), "--"]

    def record(self, workload: Workload) -> tuple[Any, str]:
        """Returns the JSON report on the first process, and the program's output."""
        output = self.run("tidemark", self.recorder(), workload)
        report = json.loads(self.read_capture("report", "--json", "--top", "1000000"))
        if not report["complete"]:
            raise TrialError(f"the capture {self.folder}/run.tide is incomplete")
        return report, output

    def read_capture(self, command: str, *options: str) -> str:
        """Returns what a command of `tidemark` prints about the recorded run."""
        arguments = [str(self.tidemark), command, str(self.folder / "run.tide"), *options]
        return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


@dataclass(frozen=True)
class Trial:
    name: str
    measure: str  # what the two numbers of its row are
    source: str  # of the independent answer
    run: Callable[[Bench], Row]
