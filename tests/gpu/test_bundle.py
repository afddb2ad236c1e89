"""The bundle works in a root folder that has only glibc and a shell, with no network.

It is mounted read-only there, under a name with a space.
"""

import re
import shutil
import subprocess
import unittest
from pathlib import Path

from rehearsing import BUNDLE, CUPTI, PROBE, SIMULATED, Rehearsal, verdicts_in

NAMESPACES = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--fork", "--kill-child"]
GLIBC = ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"]
ENTER = """set -e
    root=$1 bundle=$2; shift 2
    mount --bind "$bundle" "$root/gpu checks"
    mount -o remount,bind,ro "$root/gpu checks"
    mount --bind /dev/null "$root/dev/null"
    mount --bind /dev/zero "$root/dev/zero"
    mount -t proc proc "$root/proc"
    exec env -i "$(command -v unshare)" --root "$root" /bin/sh -c '"$@"; exit' sh "$@"
"""


def libraries_of(program):
    return re.findall(r"(/.*) \(0x", subprocess.check_output(["ldd", program], text=True))


@unittest.skipIf(
    subprocess.run([*NAMESPACES, "--mount-proc", "true"]).returncode,
    "namespaces are not allowed here",
)
class BareMachine(Rehearsal):
    def setUp(self):
        super().setUp()
        self.root = self.folder / "root"
        for folder in "gpu checks", "dev", "proc", "tmp":
            (self.root / folder).mkdir(parents=True)
        for device in "null", "zero":
            (self.root / "dev" / device).touch()
        libc, loader = map(Path, libraries_of("/bin/sh"))
        for file in "/bin/sh", loader, *(libc.parent / name for name in GLIBC):
            self.copy(file)

    def copy(self, file, folder=None):
        target = self.root / (folder or Path(file).parent).relative_to("/")
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)

    def add_simulated_gpu(self):
        """What it needs goes in its own folder, where the bundle's programs do not look."""
        self.copy(PROBE)
        for file in CUPTI, *libraries_of(PROBE):
            if Path(file).name not in GLIBC:
                self.copy(file, CUPTI.parent)
        real_cupti = re.search(rb"/[ -~]*/libcupti\.so[.\d]*(?=\0)", CUPTI.read_bytes())[0]
        self.copy(real_cupti.decode())

    def inside(self, program, *arguments):
        command = ["sh", "-c", ENTER, "sh", self.root, BUNDLE, f"/gpu checks/{program}", *arguments]
        return subprocess.run(
            [*NAMESPACES, *command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def test_it_says_that_there_is_no_gpu(self):
        done = self.inside("run")
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertRegex(done.stdout, "^Skipped: no GPU here .*, so nothing was checked")

    def test_a_gpu_that_cannot_be_used_is_a_failure(self):
        (self.root / "dev/nvidiactl").touch()
        done = self.inside("run", "1")
        self.assertEqual((done.returncode, verdicts_in(done.stdout)), (1, {1: "FAIL"}))

    def test_the_checks_run_and_name_what_the_machine_lacks(self):
        self.add_simulated_gpu()
        done = self.inside("run", "2", "3", "4", "15", *SIMULATED, "--output", "/tmp/the results")
        expected = {2: "pass", 3: "NOT RUN", 4: "pass", 15: "NOT RUN"}
        self.assertEqual((done.returncode, verdicts_in(done.stdout)), (1, expected), done.stdout)
        self.assertIn("this machine has no python3, and so no PyTorch", done.stdout)
        self.assertTrue((self.root / "tmp/the results/captures.zip").exists())

    def test_the_example_starts(self):
        self.assertRegex(self.inside("bin/tidemark-cuda-example").stdout, "(?m)^CUDA: .*driver")

    def test_a_hang_gives_a_stack(self):
        done = self.inside("bin/tidemark-time-limit", "1", "/bin/sh", "-c", "while :; do :; done")
        self.assertEqual(done.returncode, 124)
        self.assertRegex(done.stdout, r"__libc_start_main\S*  libc\.so")
