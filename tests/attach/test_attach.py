"""`tidemark attach` on real processes: what it records, that it does no harm, and refusals."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

from attached import (
    APPS,
    COMMAND,
    PLUG_IN,
    Attached,
    areas_of,
    bytes_from,
    children_of,
    eventually,
    is_hooked,
    read_line,
)

TORCH_PYTHON = os.environ["TIDEMARK_TEST_TORCH_PYTHON"]
IS_ROOT = os.geteuid() == 0
REQUESTS = 500
MEBIBYTE = 1 << 20
# It runs each line of its input.
PYTHON_SERVICE = """
import ctypes, sys
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # PR_SET_PTRACER, for a kernel with Yama
kept = []
def remember(make):
    kept.append(make())
print("done", flush=True)
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


class Recording(Attached):
    def assert_finds_leak(self, report):
        """A stale pointer in the heap's free memory can hide a few blocks, but invents none."""
        lost = bytes_from(report["leaks"], "loseReply")
        self.assertGreater(lost, 0.9 * REQUESTS * 200)
        self.assertEqual(sum(leak["bytes"] for leak in report["leaks"]), lost)
        self.assertEqual({leak["verdict"] for leak in report["leaks"]}, {"lost"})
        self.assertEqual(lost + bytes_from(report["reachable"], "loseReply"), REQUESTS * 200)

    def test_one_command_finds_the_leak(self):
        service = self.start(APPS / "service")
        report = self.record(service, "leak", "keep", "map", "free")
        self.assert_finds_leak(report)
        self.assertRegex(self.summary, "lost in .* blocks, most by loseReply")
        self.assertEqual(bytes_from(report["reachable"], "cacheReply"), REQUESTS * 1000)
        self.assertEqual(bytes_from(report["reachable"], "extendEarlyBlock"), REQUESTS * 300)
        self.assertEqual(bytes_from(report["reachable"], "mapAndFill"), 4 * MEBIBYTE)
        self.assertEqual(report["total"]["allocations"], 3 * REQUESTS + 1)
        self.assertIn("cache", [holder["name"] for holder in report["holders"]])
        self.assertEqual(self.call(COMMAND, "check", self.capture).returncode, 1)

        self.record(service, "free")
        checked = self.call(COMMAND, "check", self.capture)
        self.assertEqual(checked.returncode, 0, checked.stdout)

    def test_memory_from_before_is_one_part(self):
        for program in "service", "service_jemalloc":
            with self.subTest(program):
                service = self.start(APPS / program)
                status = Path(f"/proc/{service.pid}/status").read_text()
                anonymous = int(status.split("RssAnon:")[1].split()[0]) << 10
                report = self.record(service, "leak")
                parts = {part["name"]: part["bytes"] for part in report["resident"]["parts"]}
                self.assertAlmostEqual(parts["from before attaching"], anonymous, delta=MEBIBYTE)
                self.assertEqual(report["findings"], [])

    def test_leaks_in_jemalloc(self):
        """Its tables point to every large block. Its thread cache still has the last small ones."""
        service = self.start(APPS / "service_jemalloc")
        report = self.record(service, "spill", "leak", "keep")
        self.assertGreater(bytes_from(report["leaks"], "loseBuffer"), 0.9 * 50 * 50_000)
        self.assertGreater(bytes_from(report["leaks"], "loseReply"), 0.7 * REQUESTS * 200)
        self.assertEqual(len(report["leaks"]), 2)

    def test_sampling_holds_for_one_visit(self):
        service = self.start(APPS / "service")
        command = self.attach(service.pid, "--sample", "8K")
        self.order(service, "keep")
        self.assertIn("estimates", self.leave(command))
        self.assertEqual(self.record(service, "keep")["total"]["allocations"], 2 * REQUESTS)

    def test_it_is_listed_and_can_be_scanned(self):
        service = self.start(APPS / "service")
        command = self.attach(service.pid)
        self.order(service, "leak")
        listed = json.loads(self.call(COMMAND, "list", "--json").stdout)
        self.assertEqual([app["pid"] for app in listed], [service.pid])
        self.assertIn("loseReply", self.call(COMMAND, "scan", service.pid).stdout)
        self.leave(command, signal.SIGTERM)

    def test_a_process_that_ends_is_scanned_at_its_end(self):
        service = self.start(APPS / "service")
        command = self.attach(service.pid)
        self.order(service, "leak")
        service.stdin.close()
        self.leave(command, None)
        self.assertEqual(service.wait(), 0)
        self.assert_finds_leak(self.report())

    def test_a_link_to_a_free_chunk_does_not_hold_the_block_before_it(self):
        service = self.start(APPS / "service")
        report = self.record(service, "holes")
        self.assertGreater(bytes_from(report["leaks"], "loseBetweenHoles"), 0.9 * REQUESTS * 1000)

    def test_an_exec_ends_the_recording(self):
        service = self.start(APPS / "service")
        command = self.attach(service.pid)
        service.stdin.write(b"exec\n")
        self.assertIn("has become another program", self.leave(command, None))
        self.order(service, "done")

    def test_python_frames(self):
        python = self.start(sys.executable, "-c", PYTHON_SERVICE)
        for _ in range(2):
            report = self.record(python, "remember(lambda: bytes(3_000_000))")
            self.assertAlmostEqual(bytes_from(report["reachable"], "remember"), 3e6, delta=1000)

    def test_an_allocator_that_is_loaded_later(self):
        python = self.start(sys.executable, "-c", PYTHON_SERVICE)
        command = self.attach(python.pid)
        self.order(python, "late = ctypes.CDLL('libmimalloc.so.2'); late.mi_malloc(8)")
        self.order(python, "remember(lambda: late.mi_malloc(70_000))")
        self.leave(command)
        report = self.report()
        blocks = report["reachable"] + report["leaks"]
        self.assertAlmostEqual(bytes_from(blocks, "remember"), 70_000, delta=1000)

    def test_a_container(self):
        """It has its own pids, network and mounts, in which Tidemark's files are hidden."""
        unshare = ["unshare", "--mount", "--pid", "--net", "--ipc", "--fork", "--mount-proc"]
        unshare += [] if IS_ROOT else ["--map-root-user"]
        if self.call(*unshare, "true").returncode != 0:
            self.skipTest("namespaces cannot be made here")
        inside = self.folder / "inside"
        inside.mkdir()
        script = (
            'mount -t tmpfs none "$1"; cp "$2" "$1"; mount -t tmpfs none "$3"; exec "$1/service"'
        )
        hidden = Path(COMMAND).parents[1]
        container = self.start(*unshare, "sh", "-ec", script, "-", inside, APPS / "service", hidden)
        (service,) = children_of(container.pid)
        for _ in range(2):
            self.assert_finds_leak(self.record(container, "leak", pid=service))
        self.assertEqual(sorted(os.listdir(f"/proc/{service}/fd")), ["0", "1", "2"])


@unittest.skipUnless(
    os.path.exists(TORCH_PYTHON), "no PyTorch: install micromamba, then ./dev test"
)
class Torch(Attached):
    def test_tensors(self):
        python = self.start(TORCH_PYTHON, "-c", PYTHON_SERVICE)
        self.order(python, "import torch; remember(lambda: torch.ones(1000))")
        for _ in range(2):
            report = self.record(python, "kept.clear()", "remember(lambda: torch.ones(250_000))")
            (tensors,) = [pool for pool in report["pools"] if pool["name"] == "torch:cpu"]
            self.assertEqual(tensors["live_bytes"], 1_000_000)
            self.assertEqual(bytes_from(tensors["peak_holders"], "remember"), 1_000_000)


class Harmless(Attached):
    def ask(self, program):
        program.send_signal(signal.SIGUSR1)
        self.assertEqual(read_line(program.stdout), "done\n")

    def test_a_lone_thread_goes_on_wherever_it_was(self):
        for mode in "malloc", "loader", "registers", "sleep", "suspend", "write":
            with self.subTest(mode):
                program = self.start(APPS / "busy", mode, PLUG_IN)
                for _ in range(2):
                    self.visit(program.pid)
                    self.ask(program)
                self.end(program)

    def test_signals_during_a_visit_end_a_wait(self):
        program = self.start(APPS / "busy", "suspend")
        command = self.launch(
            *self.attach_command(program.pid, "--duration", "0"), stderr=subprocess.PIPE
        )
        while command.poll() is None:
            self.ask(program)
        self.leave(command, None)

    def test_sixteen_threads(self):
        storm = self.start(APPS / "storm", PLUG_IN)
        for _ in range(3):
            self.visit(storm.pid, "50ms")
            self.order(storm, "go on")
            report = self.report()
            self.assertGreater(report["total"]["allocations"], 0)
            self.assertEqual(report["leaks"], [])

    def test_nothing_is_left_but_the_library(self):
        service = self.start(APPS / "service_jemalloc")
        self.record(service, "leak")
        areas = areas_of(service.pid)
        command = self.attach(service.pid)
        self.order(service, "fork")
        (child,) = children_of(service.pid)
        self.assertTrue(is_hooked(service.pid) and is_hooked(child))
        self.leave(command)
        self.assertFalse(is_hooked(service.pid) or is_hooked(child))
        self.assertEqual(areas_of(service.pid), areas)
        self.assertNotIn("memfd", str(areas))
        self.assertEqual(sorted(os.listdir(f"/proc/{service.pid}/fd")), ["0", "1", "2"])
        self.visit(child)

    def test_the_hooks_go_when_the_command_is_killed(self):
        program = self.start(APPS / "busy", "malloc")
        self.attach(program.pid).kill()
        eventually("the hooks to go", lambda: not is_hooked(program.pid))
        self.ask(program)

    def test_a_kill_at_any_moment(self):
        """The helper that would clean up is killed too."""
        for step in range(8):
            storm = self.start(APPS / "storm", PLUG_IN)
            command = self.launch(*self.attach_command(storm.pid), stderr=subprocess.DEVNULL)
            eventually("its helper", lambda pid=command.pid: children_of(pid))
            (helper,) = children_of(command.pid)
            time.sleep(step * 0.006)
            os.kill(helper, signal.SIGKILL)
            self.end(command)
            self.order(storm, "go on", "go on")
            self.visit(storm.pid)
            self.assertFalse(is_hooked(storm.pid))
            self.end(storm)

    @unittest.skipUnless(IS_ROOT, "only root can read a seccomp filter")
    def test_a_filter_is_obeyed(self):
        service = self.start(APPS / "service", "tolerant")
        self.assertEqual(self.record(service, "map", "free")["total"]["allocations"], 1)


class Refusals(Attached):
    def assert_refuses(self, pid, *phrases, prefix=()):
        refused = self.call(*prefix, *self.attach_command(pid, "--duration", "0"))
        self.assertEqual(refused.returncode, 2, refused.stderr)
        self.assertEqual(refused.stderr.count("\n"), 1)
        for phrase in phrases:
            self.assertIn(phrase, refused.stderr)

    def test_no_process(self):
        too_high = int(Path("/proc/sys/kernel/pid_max").read_text())
        self.assert_refuses(too_high, "no such process")
        self.assertFalse(self.capture.exists())

    def test_a_thread(self):
        storm = self.start(APPS / "storm", PLUG_IN)
        thread = max(map(int, os.listdir(f"/proc/{storm.pid}/task")[1:17]))
        self.assert_refuses(thread, "thread", f"attach to its process, {storm.pid}")

    def test_a_static_program(self):
        service = self.start(APPS / "service_static")
        self.assert_refuses(service.pid, "linked statically", "Link it dynamically")

    def test_a_stopped_process(self):
        service = self.start(APPS / "service")
        service.send_signal(signal.SIGSTOP)
        os.waitpid(service.pid, os.WUNTRACED)
        self.assert_refuses(service.pid, "it is stopped", "kill -CONT")

    def test_a_debugger(self):
        service = self.start(APPS / "service")
        seize = f"ctypes.CDLL(None).ptrace(0x4206, {service.pid}, None, None)"
        debugger = self.start(sys.executable, "-c", PYTHON_SERVICE)
        self.order(debugger, seize)
        self.assert_refuses(service.pid, f"(pid {debugger.pid}) is attached", "Detach")

    def test_one_that_is_recorded_already(self):
        service = self.start(APPS / "service")
        command = self.attach(service.pid)
        self.assert_refuses(service.pid, "another 'tidemark attach'", "tidemark view")
        self.leave(command)
        self.start(COMMAND, "run", "-o", self.folder / "run.tide", "--", APPS / "service")
        (listed,) = json.loads(self.call(COMMAND, "list", "--json").stdout)
        self.assert_refuses(listed["pid"], "'tidemark run'", "tidemark view")
        # Setting its title overwrites its environment.
        script = '$| = 1; $0 = "x" x 100000; print "done\\n"; <STDIN>'
        self.start(COMMAND, "run", "-o", self.folder / "perl.tide", "--", "perl", "-e", script)
        listed = json.loads(self.call(COMMAND, "list", "--json").stdout)
        self.assert_refuses(listed[0]["pid"], "'tidemark run'", "tidemark view")

    def test_a_seccomp_filter(self):
        service = self.start(APPS / "service", "sandboxed")
        self.assert_refuses(service.pid, "seccomp filter", "tidemark run" if IS_ROOT else "sudo")
        self.order(service, "leak")

    @unittest.skipUnless(IS_ROOT and shutil.which("setpriv"), "it takes root to change users")
    def test_another_user(self):
        service = self.start(APPS / "service")
        # It keeps the right to reach the build folder.
        nobody = ["setpriv", "--reuid=65534", "--inh-caps=+dac_read_search"]
        nobody.append("--ambient-caps=+dac_read_search")
        self.assert_refuses(service.pid, "another user", "sudo", prefix=nobody)

    def test_bad_options(self):
        service = self.start(APPS / "service")
        for options, phrase in (
            (["--duration", "soon"], "30s"),
            (["-o", "/nowhere/x", "--duration", "0"], "/nowhere"),
        ):
            refused = self.call(COMMAND, "attach", service.pid, *options)
            self.assertEqual(refused.returncode, 2)
            self.assertIn(phrase, refused.stderr)
        self.assertNotIn("tidemark", str(areas_of(service.pid)).replace(str(APPS), ""))
