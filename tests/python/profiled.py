"""Runs Python programs under the real command, and reads their captures through it."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

COMMAND = os.environ["TIDEMARK_TEST_COMMAND"]
HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1] / "python"


def named(items, name):
    (found,) = [item for item in items if item["name"] == name]
    return found


def headline(group):
    """The text of the innermost line that is the test's own."""
    frame = next(
        frame
        for frame in group["stack"]
        if frame["file"].endswith(".py") and "site-packages" not in frame["file"]
    )
    return Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]


def peak_by_owner(scope):
    return {owner["name"]: owner["bytes"] for owner in scope["peak_owners"]}


class Profiled(unittest.TestCase):
    python = sys.executable

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.capture = self.folder / "run.tide"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def start(self, *command, **variables):
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("TIDEMARK", "PYTHON"))}
        clean |= {"TIDEMARK_LISTEN": "off", "TIDEMARK_RUNTIME_DIR": self.folder / "apps"}
        done = subprocess.run(
            command, cwd=self.folder, env=clean | variables, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def report(self, *captures):
        return json.loads(self.start(COMMAND, "report", "--json", *captures).stdout)

    def profile(self, *arguments, **variables):
        """Runs Python with those arguments, leaves its output in `done`, and gives the report."""
        run = (COMMAND, "run", "-o", self.capture, "--", self.python)
        self.done = self.start(*run, *arguments, **variables)
        report = self.report(self.capture)
        self.assertTrue(report["complete"])
        self.assertEqual(report["anomaly_groups"], [])
        return report

    def profile_text(self, text, **variables):
        return self.profile(self.write("program.py", text), **variables)
