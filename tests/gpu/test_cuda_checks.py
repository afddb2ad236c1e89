"""The checks that need no Python pass on the simulated driver, and fail when they should."""

import json
import subprocess
import zipfile

from rehearsing import BUNDLE, Rehearsal, failed_figures_in

# The example, check 6, has NVIDIA's runtime linked in, which cannot use the simulated driver.
SIMULATED_CHECKS = 1, 2, 4, 7, 8, 9, 10, 11


class CudaChecks(Rehearsal):
    def test_they_pass_and_leave_their_results(self):
        output = self.rehearse(dict.fromkeys(SIMULATED_CHECKS, "pass"))
        files = sorted(path.name for path in self.results.iterdir())
        self.assertEqual(files, ["captures.zip", "checks.log", "summary.txt"])
        self.assertTrue(output.endswith((self.results / "summary.txt").read_text()))
        self.assertIn("8 passed, 0 failed", output)
        self.assertIn('> {"kernels":20000,', (self.results / "checks.log").read_text())
        with zipfile.ZipFile(self.results / "captures.zip") as captures:
            capture = captures.extract("2-kernels.tide", self.folder)
        report = subprocess.check_output([BUNDLE / "bin/tidemark", "report", capture, "--json"])
        self.assertEqual(json.loads(report)["events"]["kernels"], 3 + 20 + 30 + 24)

    def test_each_fails_if_cuda_is_not_recorded(self):
        output = self.rehearse(dict.fromkeys((*SIMULATED_CHECKS, 6), "FAIL"), TIDEMARK_CUDA="0")
        self.assertNotIn("Traceback", output)
        summary = (self.results / "summary.txt").read_text()
        self.assertRegex(summary, r"FAIL status 1 from: .*cuda-example 10\n +CUDA: ")
        self.assertLess(len(summary), 8000)

    def test_the_cause_is_named_if_cupti_does_not_load(self):
        output = self.rehearse({4: "FAIL"}, "--cupti", self.folder / "absent.so")
        self.assertRegex(output, "FAIL  out-of-memory: the capture is not sound.*absent.so")

    def test_a_probe_that_does_nothing_passes_nothing(self):
        output = self.rehearse({1: "FAIL", 2: "FAIL"}, "--probe", "/bin/true")
        self.assertEqual(failed_figures_in(output), ["the program printed no figures"] * 2)

    def test_a_probe_that_cannot_start_fails_with_the_cause(self):
        probe = self.script("probe", "raise SystemExit('cudaErrorInsufficientDriver')")
        output = self.rehearse({1: "FAIL"}, "--probe", probe)
        self.assertIn("CUDA runtime cannot start: cudaErrorInsufficientDriver", output)

    def test_each_wrong_figure_fails_by_itself(self):
        faults = """
            if told and capture == "4-out-of-memory.tide":
                told[0]["result"] = 0
            if report and capture == "4-out-of-memory.tide":
                report["out_of_memory"] = []
            if report and capture == "7-pinned-256.tide":
                report["total"]["peak_bytes"] += 48 << 20
            if report and capture == "8-tidy.tide":
                frame = {"function": "cuInit", "module": "/lib/libcuda.so.1"}
                report["leaks"].append({"pool": "malloc", "bytes": 64, "stack": [frame]})
            if report and capture == "8-leaky.tide":
                report["leaks"] = [leak for leak in report["leaks"] if leak["pool"] != "malloc"]
            if report and capture.startswith("11-"):
                report["kernels"][0]["count"] -= 1
            if told and capture.startswith("11-"):
                told[-1]["tidemark"] += 40 << 20
        """
        output = self.rehearse(dict.fromkeys((4, 7, 8, 11), "FAIL"), *self.with_faults(faults))
        *figures, growth = failed_figures_in(output)
        expected = [
            "events: failed calls gives only 0, which would prove nothing",
            "with 256 MiB first: total",
            "tidy: other leaks",
            "leaked in malloc",
            "kernels",
        ]
        self.assertEqual(figures, expected)
        self.assertRegex(growth, "^tidemark: .* resident")
