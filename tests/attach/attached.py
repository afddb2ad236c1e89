"""Starts programs, attaches to them with the real command, and looks at them through /proc."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

COMMAND = os.environ["TIDEMARK_TEST_COMMAND"]
APPS = Path(os.environ["TIDEMARK_TEST_BUILD"]) / "tests/attach"
PLUG_IN = APPS / "plug_in.so"
# It only ends a test that has failed.
TIMEOUT_SECONDS = 60


def eventually(what, holds):
    limit = time.monotonic() + TIMEOUT_SECONDS
    while not holds():
        if time.monotonic() > limit:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.005)


def read_line(pipe):
    """The pipe has no buffer, so nothing after the line is taken from it."""
    if not select.select([pipe], [], [], TIMEOUT_SECONDS)[0]:
        raise AssertionError("the program does not answer")
    return pipe.readline().decode()


def areas_of(pid):
    return [line.split(maxsplit=5) for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]


def children_of(pid):
    pids = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout
    return [int(child) for child in pids.split()]


def is_hooked(pid):
    """Whether the code of an allocator differs from its file, but for its last page's spare end."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for span, access, offset, _, _, *name in areas_of(pid):
            if "x" in access and name and Path(name[0]).name.startswith(("libc.so", "libjemalloc")):
                begin, end = (int(address, 16) for address in span.split("-"))
                in_file = Path(name[0]).read_bytes()[int(offset, 16) :][: end - begin - 1024]
                if os.pread(memory.fileno(), len(in_file), begin) != in_file:
                    return True
    return False


def bytes_from(groups, function):
    return sum(
        group["bytes"]
        for group in groups
        if any(frame["function"] == function for frame in group["stack"])
    )


class Attached(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="tidemark-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.capture = self.folder / "attached.tide"
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("TIDEMARK")} | {
            "TIDEMARK_LISTEN": "127.0.0.1:0",
            "TIDEMARK_RUNTIME_DIR": str(self.folder / "apps"),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }

    def launch(self, *command, **pipes):
        process = subprocess.Popen(
            [str(word) for word in command],
            bufsize=0,
            env=self.variables,
            start_new_session=True,
            **pipes,
        )
        self.addCleanup(self.end, process)
        return process

    @staticmethod
    def end(process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        with process:
            process.wait()

    def start(self, *command):
        """Returns once the program has printed its first "done"."""
        program = self.launch(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(read_line(program.stdout), "done\n")
        return program

    def order(self, program, *lines):
        for line in lines:
            program.stdin.write(line.encode() + b"\n")
            self.assertEqual(read_line(program.stdout), "done\n")

    def attach_command(self, pid, *options):
        return [COMMAND, "attach", str(pid), "-o", str(self.capture), *options]

    def attach(self, pid, *options):
        """Returns the command once it records."""
        command = self.launch(*self.attach_command(pid, *options), stderr=subprocess.PIPE)
        self.assertIn("tidemark: recording ", read_line(command.stderr))
        return command

    def leave(self, command, how=signal.SIGINT):
        """Returns the summary."""
        if how:
            command.send_signal(how)
        summary = command.communicate(timeout=TIMEOUT_SECONDS)[1].decode()
        self.assertEqual(command.returncode, 0, summary)
        return summary

    def call(self, *command):
        return subprocess.run(
            [str(word) for word in command],
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )

    def visit(self, pid, duration="10ms"):
        visited = self.call(*self.attach_command(pid, "--duration", duration))
        self.assertEqual(visited.returncode, 0, visited.stderr)
        self.assertNotIn("still in", visited.stderr)

    def report(self):
        report = json.loads(
            self.call(COMMAND, "report", self.capture, "--json", "--top", 1000).stdout
        )
        self.assertTrue(report["complete"], report["caveats"])
        self.assertEqual(report["anomaly_groups"], [])
        return report

    def record(self, program, *lines, pid=None):
        command = self.attach(pid or program.pid)
        self.order(program, *lines)
        self.summary = self.leave(command)
        return self.report()
