"""Runs the bundle's checks on the simulated driver, and reads their verdicts."""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["TIDEMARK_TEST_BUILD"])
BUNDLE = BUILD / "gpu-bundle"
PROBE = BUILD / "bin/tidemark-gpu-probe-simulated"
CUPTI = BUILD / "tests/client/cuda/simulated/libcupti.so.0"
SIMULATED = "--probe", PROBE, "--cupti", CUPTI, "--kernels", "20000", "--rounds", "1"
# The usual limits are for a machine that does nothing else.
SIMULATED += "--time-limit", "300"
OURS = "TIDEMARK", "PYTHON", "CUDA_INJECTION", "NVTX"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
ENVIRONMENT["CUDA_VISIBLE_DEVICES"] = ""  # a real GPU would change the example's verdict


def verdicts_in(output):
    """From the summary, by the check's number."""
    rows = re.findall(r"(?m)^ ?(\d+)\. (pass|FAIL|TIMEOUT|NOT RUN) +\d+ s  ", output)
    return {int(number): word for number, word in rows}


def failed_figures_in(output):
    return re.findall(r"(?m)^  FAIL  (.*?)(?:: Tidemark .*)?$", output)


class Rehearsal(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.results = self.folder / "results"

    def script(self, name, text):
        path = self.folder / name
        path.write_text(f"#!{sys.executable} -S\n{textwrap.dedent(text)}")
        path.chmod(0o755)
        return path

    def rehearse(self, verdicts, *options, **variables):
        """Runs the checks that `verdicts` names, expects those verdicts, and returns the output."""
        command = [BUNDLE / "run", *map(str, verdicts), *SIMULATED, "--output", self.results]
        done = subprocess.run(
            [*command, *options], env=ENVIRONMENT | variables, capture_output=True, text=True
        )
        self.assertEqual(verdicts_in(done.stdout), verdicts, done.stdout + done.stderr)
        self.assertEqual(done.returncode, 0 if set(verdicts.values()) == {"pass"} else 1)
        return done.stdout

    def with_faults(self, statements):
        """The options for a tidemark that lets those statements change the JSON that it prints.

        They see a `report`, or the objects that a program `told`, and the name of the `capture`.
        """
        text = f"""
            import json, os, subprocess, sys
            command = [{str(BUNDLE / "bin/tidemark")!r}, *sys.argv[1:]]
            if sys.argv[1] not in ("run", "report"):
                os.execv(command[0], command)
            (capture,) = [os.path.basename(word) for word in command if word.endswith(".tide")]
            output = subprocess.check_output(command)
            report = json.loads(output) if sys.argv[1] == "report" else None
            told = [] if report else [json.loads(line) for line in output.splitlines()]
            exec({textwrap.dedent(statements)!r})
            print(*map(json.dumps, told or [report]), sep="\\n")
        """
        return "--tidemark", self.script("faulty-tidemark", text)
