"""A check that hangs gives stacks, its processes are ended, and the other checks still run."""

import re
import signal
import subprocess
import sys
from pathlib import Path

from rehearsing import BUNDLE, PROBE, Rehearsal

TIME_LIMIT = BUNDLE / "bin/tidemark-time-limit"

sys.path.insert(0, str(BUNDLE / "checks"))
import main  # noqa: E402


def exists(process):
    return Path(f"/proc/{process}").exists()


class TimeLimit(Rehearsal):
    def test_a_hang_gives_the_stack_of_each_thread_and_the_next_check_runs(self):
        probe = self.script(
            "probe",
            f"""
            import os, signal, sys, threading
            def stuck_in_a_thread():
                threading.Event().wait()
            if sys.argv[1:] != ["kernels"]:
                os.execv({str(PROBE)!r}, sys.argv)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            threading.Thread(target=stuck_in_a_thread).start()
            signal.pause()
        """,
        )
        output = self.rehearse({2: "TIMEOUT", 4: "pass"}, "--probe", probe, "--time-limit", "6")
        stacks = dict(re.findall(r"(?m)^Process \d+: (.*)\n((?:  .*\n)+)", output))
        (app,) = [text for command, text in stacks.items() if command.startswith(sys.executable)]
        first, second = app.split("  Thread ")[1:]
        self.assertRegex(first, r"(?s)pause .*Py_RunMain")
        self.assertIn("PyThread_acquire_lock", second)
        self.assertRegex(output, r"line \d+ in stuck_in_a_thread")
        self.assertRegex("".join(stacks.values()), r"tidemark::.*  tidemark\+0x")
        self.assertIn("PyThread_acquire_lock", (self.results / "checks.log").read_text())
        self.assertEqual([p for p in re.findall(r"(?m)^Process (\d+)", output) if exists(p)], [])

    def test_it_ends_orphans_in_other_sessions_and_no_other_process(self):
        with subprocess.Popen(["sleep", "100"]) as other:
            self.addCleanup(other.kill)
            for ending, status in ("exit 3", 3), ("sleep 100", 124):
                script = f"(setsid sleep 100 & echo $!); {ending}"
                done = subprocess.run([TIME_LIMIT, "2", "sh", "-c", script], capture_output=True)
                self.assertEqual(done.returncode, status)
                self.assertFalse(exists(int(done.stdout.split()[0])))
            self.assertIsNone(other.poll())
            other.kill()

    def test_it_ends_its_processes_when_it_is_ended(self):
        command = [TIME_LIMIT, "100", "sh", "-c", "echo $$; exec sleep 100"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as limited:
            child = int(limited.stdout.readline())
            limited.terminate()
            self.assertEqual(limited.wait(), 128 + signal.SIGTERM)
        self.assertFalse(exists(child))

    def test_all_checks_get_time_and_end_within_ten_minutes_if_all_hang(self):
        seconds_for_stacks = 3
        spent, waiting = main.SECONDS_TO_FIND_A_GPU, list(main.CHECKS)
        while waiting:
            number = waiting.pop(0)
            seconds = main.seconds_for(number, waiting, main.SECONDS_FOR_ALL - spent)
            self.assertGreaterEqual(seconds, main.CHECKS[number].seconds // 4)
            spent += seconds + seconds_for_stacks
        self.assertLess(spent, 570)
