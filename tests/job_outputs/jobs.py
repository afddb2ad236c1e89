"""Records jobs whose processes hold known amounts of memory."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

COMMAND = os.environ["TIDEMARK_TEST_COMMAND"]
CHILD = Path(os.environ["TIDEMARK_TEST_BUILD"]) / "bin/tidemark-holding-child"
KIB = 1024


class Jobs(unittest.TestCase):
    """The program is there under each of `names`, as in ./small."""

    names = ("small", "large", "steady", "extra")

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.variables = {
            **{name: value for name, value in os.environ.items() if "TIDEMARK" not in name},
            "TIDEMARK_LISTEN": "off",
            "TIDEMARK_RUNTIME_DIR": str(cls.folder / "apps"),
            "XDG_CACHE_HOME": str(cls.folder / "cache"),
        }
        for name in cls.names:
            shutil.copy(CHILD, cls.folder / name)

    @classmethod
    def call(cls, *words, status=0):
        result = subprocess.run(
            [COMMAND, *words],
            cwd=cls.folder,
            env=cls.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != status:
            raise AssertionError(f"status {result.returncode} of {words}:\n{result.stderr}")
        return result

    @classmethod
    def record(cls, file, *command):
        cls.call("run", "-o", file, "--", *command)
        return file

    @classmethod
    def record_script(cls, file, script):
        """The last command keeps the shell from calling exec."""
        return cls.record(file, "sh", "-c", f"{script}; exit 0")
