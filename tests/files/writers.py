"""Every way in which Tidemark writes a file, so that one test can try them all."""

import os
import stat
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMMAND = os.environ["TIDEMARK_TEST_COMMAND"]
BUILD = Path(os.environ["TIDEMARK_TEST_BUILD"])
VIEWER = BUILD / "bin/tidemark-viewer"
SCENARIO = BUILD / "bin/tidemark-scenario"
HELLO = BUILD / "bin/tidemark-hello"
NOTES = b"Buy milk; call the bank at 10\nand then go home.\n"
FORMATS = {
    "jsonl": b'{"type":"process"',
    "timeline-csv": b"timestamp_ms,",
    "zones-csv": b"Name,Count,",
    "events-csv": b"event,time_ns,",
    "sqlite": b"SQLite format 3",
    "chrome": b'{"traceEvents"',
    "folded": b"",
    "pprof": b"\x1f\x8b",
}
# Calls one function of the in-app API with a path, and exits with what it returns.
IN_APP = """import ctypes, sys
client = ctypes.CDLL(sys.argv[1])
error = getattr(client, sys.argv[2])(sys.argv[3].encode())
sys.exit(error or (client.tidemark_stop_capture() if "capture" in sys.argv[2] else 0))
"""


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


class Writers(unittest.TestCase):
    def setUp(self):
        self.addCleanup(os.umask, os.umask(0o022))
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.spare = self.root / "spare"
        self.spare.mkdir()
        self.variables = {
            **{name: value for name, value in os.environ.items() if "TIDEMARK" not in name},
            "TIDEMARK_LISTEN": "127.0.0.1:0",
            "TIDEMARK_RUNTIME_DIR": str(self.root / "apps"),
            "TMPDIR": str(self.spare),
            "XDG_CACHE_HOME": str(self.root / "cache"),
            "XDG_CONFIG_HOME": str(self.root / "config"),
        }
        self.capture = self.root / "source.tide"
        self.assertEqual(self.call(COMMAND, "run", "-o", self.capture, "--", HELLO).returncode, 0)
        self.table = self.root / "source.csv"
        self.table.write_text("timestamp_ms,event,size_bytes,source\n1,alloc,8,a\n")
        self.table.chmod(0o600)

    def call(self, *command, variables=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        environment = {**self.variables, **(variables or {})}
        return subprocess.run(
            command, env=environment, stderr=subprocess.PIPE, check=False, **options
        )

    def start(self, *command, variables=None):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        environment = {**self.variables, **(variables or {})}
        process = self.enterContext(subprocess.Popen(command, env=environment, text=True, **pipes))
        self.addCleanup(process.kill)
        return process

    def address_of(self, app):
        """Where an app that was started with TIDEMARK_WAIT waits."""
        return app.stderr.readline().split()[-1]

    def export(self, form, path, **options):
        return self.call(COMMAND, "export", self.capture, "--format", form, "-o", path, **options)

    def record(self, path):
        app = self.start(HELLO, variables={"TIDEMARK_WAIT": "1"})
        return self.call(COMMAND, "record", self.address_of(app), "-o", path)

    def in_app(self, function, path, **options):
        client = BUILD / "lib/libtidemark.so"
        return self.call(sys.executable, "-c", IN_APP, client, function, path, **options)

    def linked(self, path):
        """The app goes on whatever happens, so its message stands for the status."""
        result = self.call(HELLO, variables={"TIDEMARK_OUTPUT": str(path)})
        self.assertEqual(result.returncode, 0)
        result.returncode = 2 if b"no file is saved" in result.stderr else 0
        return result

    def writers(self):
        """For each writer: its name, a function of the path, and how its file starts."""
        capture = b"TIDEMARK"
        yield "run", lambda path: self.call(COMMAND, "run", "-o", path, "--", "true"), capture
        yield "record", self.record, capture
        yield "import", lambda path: self.call(COMMAND, "import", self.table, "-o", path), capture
        yield "linked", self.linked, capture
        yield "start_capture", lambda path: self.in_app("tidemark_start_capture", path), capture
        yield "in-app CSV", lambda path: self.in_app("tidemark_write_zones_csv", path), b"Name,"
        for form, start in FORMATS.items():
            yield form, lambda path, form=form: self.export(form, path), start
        if VIEWER.exists():
            yield (
                "screenshot",
                lambda path: self.call(VIEWER, self.capture, "--screenshot", path),
                b"\x89PNG",
            )

    def for_each_writer(self, check):
        """Calls check(write, start, folder), each time with a new folder."""
        for name, write, start in self.writers():
            with self.subTest(name):
                check(write, start, Path(tempfile.mkdtemp(dir=self.root)))

    def assert_written(self, result, path, start):
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotEqual(path.stat().st_size, 0)
        self.assertEqual(path.read_bytes()[: len(start)], start)
        self.assertEqual((path.stat().st_uid, mode_of(path)), (os.geteuid(), 0o600))

    def assert_refused(self, result, cause=b""):
        """The in-app functions print nothing, and give an errno."""
        self.assertNotEqual(result.returncode, 0)
        if result.args[0] != sys.executable:
            self.assertEqual(result.returncode, 2)
            self.assertIn(cause, result.stderr)
