"""CI's rule on skipped tests, on the results that the real ctest writes for a made-up project."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

RULE = Path(__file__).with_name("required_tests.py")
PASSING = ["python.test_torch.Training", "Cuda.Blocks", "Nvtx.Ranges", "gpu.test_checks"]


def googletest_skip(reason):
    return f"a_test.cpp:9: Skipped\n{reason}\n[  SKIPPED ] A.Test\n"


def unittest_skip(reason):
    return f"test_a (a.A.test_a) ... skipped {reason!r}\n\nOK (skipped=1)\n"


class RequiredTests(unittest.TestCase):
    def judge(self, passing, skips):
        with tempfile.TemporaryDirectory() as folder:
            lines = [f"add_test({name} true)" for name in passing]
            for name, output in skips.items():
                Path(folder, name).write_text(output)
                lines.append(f"add_test({name} cat {name})")
                lines.append(f"set_tests_properties({name} PROPERTIES SKIP_REGULAR_EXPRESSION .)")
            Path(folder, "CTestTestfile.cmake").write_text("\n".join(lines))
            run = {"cwd": folder, "capture_output": True, "text": True}
            subprocess.run(["ctest", "--output-junit", "results.xml"], check=True, **run)
            return subprocess.run([sys.executable, "-B", RULE, "results.xml"], **run)

    def test_skips_that_no_package_would_cure_are_listed_and_allowed(self):
        reasons = ["CUDA finds no GPU", '"../samples/pytorch" is absent', "only root can"]
        skips = {f"Cuda.Other{n}": googletest_skip(reason) for n, reason in enumerate(reasons)}
        done = self.judge(PASSING, skips)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertCountEqual(done.stdout.splitlines(), [f"1 skipped: {r}" for r in reasons])

    def test_a_skip_for_want_of_pytorch_or_cuda_fails(self):
        for name, output in (
            ("Import.Peak", googletest_skip("build/pytorch/bin/python is absent")),
            ("docs.Examples", unittest_skip("only root can") + unittest_skip("no PyTorch")),
            ("Hooks.Kernels", googletest_skip("the CUDA toolkit is absent")),
            ("Cuda.NeedsToolkit", "no words on why"),
        ):
            with self.subTest(name):
                done = self.judge(PASSING, {name: output})
                self.assertEqual(done.returncode, 1)
                self.assertIn(f"{name} was skipped: ", done.stderr)

    def test_a_part_that_is_left_out_of_the_build_fails(self):
        for absent in PASSING:
            with self.subTest(absent):
                done = self.judge([name for name in PASSING if name != absent], {})
                self.assertEqual(done.returncode, 1)
                self.assertEqual(done.stderr.count("No test of "), 1)
