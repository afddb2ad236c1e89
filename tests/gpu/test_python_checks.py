"""The checks under Python: with the real PyTorch on the CPU, and with a stand-in for CuPy."""

import os
import sys
import unittest

from rehearsing import BUILD, HERE, Rehearsal, failed_figures_in

TORCH_PYTHON = os.environ["TIDEMARK_TEST_TORCH_PYTHON"]
STAND_INS = {
    "PYTHONPATH": str(HERE / "rehearsal"),
    "REHEARSAL_KERNELS": str(BUILD / "lib/libtidemark_rehearsal_kernels.so"),
}
PYTHON_CHECKS = 3, 5, 12, 13, 14, 15


class CuPy(Rehearsal):
    def test_it_passes(self):
        self.rehearse({15: "pass"}, "--python", sys.executable, **STAND_INS)

    def test_it_fails_with_only_the_arrays_recorded(self):
        off = {**STAND_INS, "TIDEMARK_CUDA": "0"}
        output = self.rehearse({15: "FAIL"}, "--python", sys.executable, **off)
        self.assertEqual(failed_figures_in(output), ["driver's blocks", "kernels"])

    def test_a_python_without_the_packages_passes_nothing(self):
        python = self.script(
            "python",
            """
            import os, sys
            os.execv(sys.executable, [sys.executable, "-S", *sys.argv[1:]])
        """,
        )
        output = self.rehearse(dict.fromkeys(PYTHON_CHECKS, "NOT RUN"), "--python", python)
        self.assertIn(" has no PyTorch\n", output)
        self.assertIn(" has no CuPy\n", output)
        self.assertIn("0 passed, 0 failed, 0 timed out and 6 could not run", output)


@unittest.skipUnless(
    os.path.exists(TORCH_PYTHON), "no PyTorch: install micromamba, then ./dev test"
)
class PyTorch(Rehearsal):
    def train(self, verdicts, *options, **variables):
        on_cpu = "--python", TORCH_PYTHON, "--train", HERE / "rehearsal/train_on_cpu.py"
        return self.rehearse(verdicts, *on_cpu, *options, **STAND_INS, **variables)

    def test_kernels_and_watch_pass(self):
        self.train({12: "pass", 13: "pass"})

    def test_a_kernel_that_only_the_profiler_got_fails_where_cupti_can_be_shared(self):
        faults = """
            if told:
                told[-1] |= {"CUPTI": [13, 3], "the driver's CUDA": [13, 3], "PyTorch": [2, 14]}
                told[-1]["kernels"] += 1
        """
        output = self.train({14: "FAIL"}, *self.with_faults(faults))
        self.assertEqual(failed_figures_in(output), ["shared: kernels"])

    def test_the_peak_is_right_and_the_devices_figures_are_missed(self):
        figures = "reserved", "driver's blocks", "device, counted once"
        expected = [f"{run}: {figure}" for run in ("segments", "expandable") for figure in figures]
        self.assertEqual(failed_figures_in(self.train({3: "FAIL"})), expected)

    def test_step_time_fails_if_less_is_recorded_than_by_default(self):
        output = self.train({5: "FAIL"}, TIDEMARK_CUDA="memory", TIDEMARK_SAMPLE="1M")
        expected = [
            "exact: bytes between samples",
            "exact: tally kernels",
            "sampled: tally kernels",
        ]
        self.assertEqual(failed_figures_in(output)[:3], expected)
        self.assertRegex(output, r"note  a step: plain [\d.]+ ms")
