"""Compares what Tidemark records on a GPU with what CUDA, PyTorch and CuPy say themselves."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cuda_checks
import python_checks
from bench import BUNDLE, FAIL, NOT_RUN, Bench, MissingError
from recording import CheckError
from results import Outcome, Results

SKIPPED, TIMED_OUT = 77, 124
# With the time to print stacks and the summary, a run ends within ten minutes.
SECONDS_FOR_ALL = 540
SECONDS_TO_FIND_A_GPU = 30
SIGNS_OF_A_GPU = "/dev/nvidiactl", "/dev/dxg", "/dev/nvmap"


class Check(NamedTuple):
    run: Callable[[Bench], None]
    seconds: int  # at least twice what it should take


CHECKS = dict(
    enumerate(
        [
            Check(cuda_checks.allocations, 40),
            Check(cuda_checks.kernels, 20),
            Check(python_checks.training, 120),
            Check(cuda_checks.out_of_memory, 20),
            Check(python_checks.step_time, 360),
            Check(cuda_checks.example, 20),
            Check(cuda_checks.pinned, 40),
            Check(cuda_checks.leaks, 30),
            Check(cuda_checks.graph_order, 20),
            Check(cuda_checks.injection_path, 20),
            Check(cuda_checks.many_kernels, 240),
            Check(python_checks.pytorch_kernels, 80),
            Check(python_checks.watch, 60),
            Check(python_checks.profiler, 80),
            Check(python_checks.cupy, 60),
        ],
        start=1,
    )
)


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="run",
        description=__doc__,
        epilog="\n".join(f"{number:2}. {check.run.__doc__}" for number, check in CHECKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("numbers", nargs="*", type=int, metavar="NUMBER", help="which checks; default: all")
    add("--output", type=Path, metavar="DIR", help="for the summary, the log and small captures")
    add("--captures", type=Path, metavar="DIR", help="keep all captures here, large ones too")
    add("--time-limit", type=positive, metavar="SECONDS", help="for each check, and none for all")
    add("--python", default="python3", help="the one that has PyTorch and CuPy")
    add("--cupti", metavar="FILE", help="the CUPTI for Tidemark to load")
    add = parser.add_argument_group("to rehearse the checks without a GPU").add_argument
    add("--tidemark", type=Path, default=BUNDLE / "bin/tidemark", metavar="FILE")
    add("--probe", type=Path, default=BUNDLE / "bin/tidemark-gpu-probe", metavar="FILE")
    add("--train", type=Path, default=BUNDLE / "programs/train.py", metavar="FILE")
    add("--kernels", type=positive, default=10_000_000, metavar="COUNT")
    add("--rounds", type=positive, default=2, metavar="COUNT")
    add("--in-this-process", type=int, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if not set(options.numbers) <= set(CHECKS):
        parser.error(f"the checks are numbered 1 to {len(CHECKS)}")
    return options


def run_in_this_process(number: int, options: argparse.Namespace) -> int:
    bench = Bench(options, number)
    try:
        CHECKS[number].run(bench)
    except MissingError as missing:
        print(f"{NOT_RUN}{missing}")
        return SKIPPED
    except CheckError as error:
        bench.verdict(False, str(error))
    except Exception as error:
        traceback.print_exc()
        bench.verdict(False, f"the check broke off with {error!r}")
    if not bench.figures and not bench.failures:
        bench.verdict(False, "the check compared no figure")
    return 1 if bench.failures else 0


def seconds_for(number: int, later: list[int], seconds_left: float) -> int:
    """However many checks hang, each of the later ones keeps a third of its limit."""
    own = CHECKS[number].seconds
    spare = seconds_left - sum(CHECKS[other].seconds for other in later) / 3
    return int(max(own / 4, min(own, spare)))


def run_with_limit(results: Results, seconds: int, *command: str | Path) -> tuple[int, str]:
    """Returns its status and its output. A pipe could be held open by a process that is stuck."""
    limited = [BUNDLE / "bin/tidemark-time-limit", str(seconds), *command]
    with results.log.open("ab") as log:
        begin = log.tell()
        # On Ctrl-C, subprocess.call would kill it before it has ended the check's processes.
        status = subprocess.Popen(limited, stdin=subprocess.DEVNULL, stdout=log, stderr=log).wait()
    return status, results.log.read_bytes()[begin:].decode(errors="replace")


def run_check(number: int, seconds: int, options: argparse.Namespace, results: Results) -> Outcome:
    itself = [BUNDLE / "run", "--in-this-process", str(number), "--captures", options.captures]
    status, output = run_with_limit(results, seconds, *itself, *sys.argv[1:])
    if status == TIMED_OUT:
        return Outcome("TIMEOUT", f"{output}\n{FAIL}no end in {seconds} s; the log has the stacks")
    if status not in (0, 1, SKIPPED):
        output += f"\n{FAIL}the check ended with status {status}"
    return Outcome({0: "pass", SKIPPED: "NOT RUN"}.get(status, "FAIL"), output)


def run_all(options: argparse.Namespace, results: Results) -> int:
    deadline = time.monotonic() + SECONDS_FOR_ALL
    status, output = run_with_limit(
        results, options.time_limit or SECONDS_TO_FIND_A_GPU, options.probe
    )
    cause = output.strip().partition("\n")[0] or f"status {status}"
    if status == SKIPPED and not any(map(os.path.exists, SIGNS_OF_A_GPU)):
        results.conclude(
            f"Skipped: no GPU here ({cause}), so nothing was checked.\n"
            f"The bundle is {BUNDLE}. Copy it to a machine with a GPU, and start ./run in it."
        )
        return 0
    if status == TIMED_OUT:
        print(f"CUDA hangs as it starts, even without Tidemark.\n{output}")
    waiting = list(dict.fromkeys(options.numbers or CHECKS))
    while waiting:
        number = waiting.pop(0)
        check = CHECKS[number].run
        results.begin(number, str(check.__doc__))
        # PyTorch and CuPy bring a runtime of their own, which may suit an older driver.
        if status not in (0, TIMED_OUT) and check.__module__ == cuda_checks.__name__:
            results.end(Outcome("FAIL", f"{FAIL}the bundle's CUDA runtime cannot start: {cause}"))
        else:
            seconds = seconds_for(number, waiting, deadline - time.monotonic())
            results.end(run_check(number, options.time_limit or seconds, options, results))
    results.keep_small_captures(options.captures)
    results.conclude(results.summary())
    return 0 if results.all_passed() else 1


def main() -> int:
    options = parse_options()
    if options.in_this_process:
        return run_in_this_process(options.in_this_process, options)
    with tempfile.TemporaryDirectory(prefix="tidemark-gpu-scratch-") as scratch:
        os.environ.update(TIDEMARK_LISTEN="off", TIDEMARK_RUNTIME_DIR=scratch, TMPDIR=scratch)
        # CuPy keeps its compiled kernels in the home folder, which may be read-only.
        os.environ.setdefault("CUPY_CACHE_DIR", scratch)
        options.captures = options.captures or Path(scratch)
        options.captures.mkdir(parents=True, exist_ok=True)
        folder = options.output or Path(tempfile.mkdtemp(prefix="tidemark-gpu-"))
        return run_all(options, Results(folder))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        print(f"run: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
