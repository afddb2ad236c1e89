"""A binary or a debug file of another build is named, with both ids."""

import json
import shutil
import subprocess

from writers import COMMAND, Writers

RECORDED = "11" * 20
OTHER = "22" * 20


class BuildIds(Writers):
    def build(self, build_id, strip):
        """Gives the program, and its debug file, which is in a folder of its own."""
        folder = self.root / f"{build_id[0]}{strip}"
        folder.mkdir()
        (folder / "app.c").write_text("#include <stdlib.h>\nint main() { return !malloc(77); }\n")
        script = f"""gcc -g -fno-builtin -Wl,--build-id=0x{build_id} app.c -o app
            objcopy --only-keep-debug app app.debug
            objcopy {strip} --add-gnu-debuglink=app.debug app
            mkdir debug; mv app.debug debug"""
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
        return folder / "app", folder / "debug/app.debug"

    def assert_names(self, text, path):
        self.assertIn(
            f"{path} is not the build that was recorded "
            f"(its build id is {OTHER}, and the recorded one is {RECORDED})",
            text,
        )

    def report(self):
        return json.loads(self.call(COMMAND, "report", self.capture, "--json").stdout)

    def assert_has_lines(self):
        report = self.report()
        self.assertEqual(report["symbol_problems"], [])
        self.assertEqual(report["leaks"][0]["stack"][0]["line"], 2)

    def test_a_debug_file_beside_the_program(self):
        for strip in ["--strip-all", "--strip-debug"]:
            (app, right), (_, wrong) = self.build(RECORDED, strip), self.build(OTHER, strip)
            beside = shutil.copy(wrong, app.parent)
            run = self.call(COMMAND, "run", "-o", self.capture, "--", app)
            self.assert_names(run.stderr.decode(), beside)
            self.assert_names(self.call(COMMAND, "report", self.capture).stderr.decode(), beside)
            size = self.capture.stat().st_size
            self.assert_names(self.report()["symbol_problems"][0], beside)
            self.assertEqual(self.capture.stat().st_size, size)
            shutil.copy(right, app.parent)
            self.assert_has_lines()

    def test_a_debug_file_in_a_given_folder(self):
        for strip in ["--strip-all", "--strip-debug"]:
            (app, right), (_, wrong) = self.build(RECORDED, strip), self.build(OTHER, strip)
            self.call(COMMAND, "run", "-o", self.capture, "--", app)
            symbolize = [COMMAND, "symbolize", self.capture, "--debug-dir"]
            self.assert_names(self.call(*symbolize, wrong.parent).stderr.decode(), wrong)
            self.assertEqual(self.call(*symbolize, right.parent).stderr, b"")
            self.assert_has_lines()

    def test_a_program_that_was_built_again(self):
        (app, _), (other, _) = (self.build(one, "--strip-all") for one in [RECORDED, OTHER])
        client = self.call(COMMAND, "run", "-o", self.capture, "--", app)
        self.assertIn(b"is stripped", client.stderr)
        shutil.copy(other, app)
        self.assert_names(self.report()["symbol_problems"][0], app)
