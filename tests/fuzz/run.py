"""Runs tidemark-fuzz on each target. Inputs that break one are saved in FOLDER/found."""

import argparse
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds

SHORT_RUNS = 500
LIMITS = ["-max_len=8192", "-rss_limit_mb=2048", "-timeout=60"]
# With this many edges, libFuzzer's default schedule takes longer than the inputs do.
TUNING = ["-entropic=0", "-reload=0", "-print_funcs=0", "-print_final_stats=1"]
SANITIZERS = {"ASAN_OPTIONS": "quarantine_size_mb=32", "UBSAN_OPTIONS": "print_stacktrace=1"}
OWN_FOLDERS = ["TIDEMARK_RUNTIME_DIR", "XDG_CACHE_HOME"]


def fuzz(options, target):
    """Returns whether it ran clean. With no time limit, every run tries the same inputs."""
    work = options.folder / "work" / target
    corpus = work / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    command = [options.fuzzer, f"--target={target}", *LIMITS, *TUNING]
    command += [f"-artifact_prefix={options.folder}/found/{target}-"]
    if options.seconds:
        command += [f"-max_total_time={options.seconds}", corpus]
    else:
        command += ["-seed=1", f"-runs={SHORT_RUNS}"]
    command += [options.folder / "seeds" / target]

    started = time.monotonic()
    with open(work / "log", "w+", errors="replace") as log:
        environment = SANITIZERS | os.environ | dict.fromkeys(OWN_FOLDERS, str(work / "own"))
        child = subprocess.Popen(command, cwd=work, env=environment, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        log.seek(0)
        output = log.read()
    if status != 0:
        print(f"{target}: FAILED\n{output[-8000:]}", flush=True)
        return False
    runs = re.findall(r"number_of_executed_units: (\d+)", output)[-1]
    edges = re.findall(r"cov: (\d+)", output)[-1]
    print(
        f"{target:16} clean: {runs:>8} inputs, {edges:>6} edges, "
        f"{time.monotonic() - started:4.0f} s, {usage.ru_utime + usage.ru_stime:4.0f} s of CPU",
        flush=True,
    )
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=lambda path: Path(path).resolve())
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("seconds", type=int, nargs="?", help="for each target; else a short run")
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    (options.folder / "found").mkdir(parents=True, exist_ok=True)
    seeds.make(options.fuzzer, options.folder / "seeds")
    targets = options.targets or sorted(os.listdir(options.folder / "seeds"))
    with ThreadPoolExecutor(options.jobs) as pool:
        clean = list(pool.map(lambda target: fuzz(options, target), targets))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
