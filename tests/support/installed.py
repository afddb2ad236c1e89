"""Tests that use Tidemark as its users do: installed, then moved, and from a shell."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TIDEMARK_TEST_BUILD"])


class InScratch(unittest.TestCase):
    prefix_name = "prefix"

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="tidemark-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        cls.prefix = cls.folder / cls.prefix_name
        cls.tools = cls.folder / "tools"
        cls.tools.mkdir()
        for name in "python", "python3":
            (cls.tools / name).symlink_to(sys.executable)
        foreign = ("TIDEMARK", "PYTHON", "XDG", "LD_", "CUDA_INJECTION", "NVTX")
        cls.variables = {k: v for k, v in os.environ.items() if not k.startswith(foreign)} | {
            "BUILD": BUILD,
            "SOURCE": SOURCE,
            "PREFIX": cls.prefix,
            "HOME": cls.folder,
            "PATH": f"{cls.prefix}/bin:{cls.tools}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": cls.prefix / "lib/pkgconfig",
            "CMAKE_PREFIX_PATH": cls.prefix,
            "TIDEMARK_LISTEN": "127.0.0.1:0",
            "TIDEMARK_RUNTIME_DIR": cls.folder / "apps",
        }

    @classmethod
    def shell(cls, script, folder=None, **variables):
        """Gives its standard output. Nothing that it starts outlives it."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            bash = subprocess.Popen(
                ["bash", "-eo", "pipefail", "-c", script],
                cwd=folder or cls.folder,
                env=cls.variables | variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            try:
                status = bash.wait(timeout=500)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(bash.pid, signal.SIGKILL)
            out.seek(0)
            err.seek(0)
            if status != 0:
                raise AssertionError(f"status {status} of:\n{script}\n{out.read()}{err.read()}")
            return out.read()

    def report(self, capture):
        report = json.loads(self.shell(f"tidemark report --json {capture}"))
        self.assertTrue(report["complete"])
        return report

    def assert_is_viewed(self, capture):
        self.shell(f"tidemark view {capture} --screenshot {capture}.png --size 960x560")
        self.assertEqual((self.folder / f"{capture}.png").read_bytes()[:4], b"\x89PNG")


class Installed(InScratch):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shell('cmake --install "$BUILD" --prefix first; mv first "$PREFIX"')
