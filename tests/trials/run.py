"""Runs real programs under Tidemark, and prints each answer beside an independent one."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import attach_trials
import growth_trials
import job_trials
import leak_trials
import resident_trials
import runtime_trials
from trial import Bench, Row, Trial, TrialError

TRIALS = {
    trial.name: trial
    for module in (
        leak_trials,
        growth_trials,
        runtime_trials,
        resident_trials,
        job_trials,
        attach_trials,
    )
    for trial in module.TRIALS
}
HEADINGS = ("Trial", "Measure", "Tidemark", "Reference", "From", "Equal", "Checks", "Result")
NUMBER_COLUMNS = (2, 3)


def attempt(trial: Trial, bench: Bench) -> Row | str:
    """Returns the trial's row, or why it has none."""
    shutil.rmtree(bench.folder, ignore_errors=True)
    try:
        return trial.run(bench)
    except (TrialError, OSError, subprocess.SubprocessError) as error:
        return str(error)


def is_right(outcome: Row | str) -> bool:
    return isinstance(outcome, Row) and all(outcome.checks.values())


def cells_of(trial: Trial, outcome: Row | str) -> tuple[str, ...]:
    if isinstance(outcome, str):
        return (trial.name, trial.measure, "", "", trial.source, "", "no answer", "WRONG")
    return (
        trial.name,
        trial.measure,
        f"{outcome.answer:,}",
        f"{outcome.reference:,}",
        trial.source,
        "yes" if outcome.answer == outcome.reference else "no",
        ", ".join(name if held else f"FAILED: {name}" for name, held in outcome.checks.items()),
        "right" if is_right(outcome) else "WRONG",
    )


def print_table(rows: list[tuple[str, ...]]) -> None:
    """Prints Markdown, so that the manual can quote it."""
    widths = [max(map(len, column)) for column in zip(HEADINGS, *rows, strict=True)]
    for row in (HEADINGS, tuple("-" * width for width in widths), *rows):
        cells = (
            cell.rjust(width) if column in NUMBER_COLUMNS else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print(f"| {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tidemark", type=Path, help="the tidemark program")
    parser.add_argument("folder", type=Path, help="where each trial leaves its files")
    parser.add_argument("names", nargs="*", help="the trials to run; all by default")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in TRIALS]:
        parser.error(f"there is no trial '{unknown[0]}'; the trials are {', '.join(TRIALS)}")

    names = arguments.names or list(TRIALS)
    outcomes: dict[str, Row | str] = {}
    for number, name in enumerate(names, 1):
        print(f"[{number}/{len(names)}] {name}", file=sys.stderr)
        bench = Bench(arguments.tidemark.resolve(), arguments.folder.resolve() / name)
        outcomes[name] = attempt(TRIALS[name], bench)

    print_table([cells_of(TRIALS[name], outcome) for name, outcome in outcomes.items()])
    for name, outcome in outcomes.items():
        if notes := [outcome] if isinstance(outcome, str) else outcome.notes:
            print(f"\n{name}:", *notes, sep="\n  ")
    wrong = [name for name, outcome in outcomes.items() if not is_right(outcome)]
    print(f"\nWrong rows: {', '.join(wrong)}." if wrong else "\nEvery row is right.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
