"""A capture whose file or folder goes while it is being written."""

import json
import re
import shutil
from pathlib import Path

from writers import COMMAND, HELLO, NOTES, SCENARIO, Writers, mode_of

APP = [SCENARIO, "inRounds", "20000"]


class Vanishing(Writers):
    def play(self, app, rounds):
        for _ in range(rounds):
            app.stdin.write("\n")
            app.stdin.flush()
            while not app.stdout.readline().startswith("round="):
                self.assertIsNone(app.poll())

    def write_with(self, writer, path, disturb, rounds=1):
        """Returns the writer's messages."""
        if writer == "record":
            app = self.start(*APP, variables={"TIDEMARK_WAIT": "1"})
            teller = self.start(COMMAND, "record", self.address_of(app), "-o", path)
            teller.stderr.readline()
        elif writer == "linked":
            app = teller = self.start(*APP, variables={"TIDEMARK_OUTPUT": str(path)})
        else:
            app = teller = self.start(COMMAND, *writer.split(), "-o", path, "--", *APP)
        self.play(app, 1)
        disturb()
        self.play(app, rounds)
        app.stdin.close()
        self.assertEqual(app.wait(), 0)
        return teller.stderr.read()

    def assert_whole(self, path, rounds=2):
        report = json.loads(self.call(COMMAND, "report", path, "--json").stdout)
        self.assertIn(12345, [leak["bytes"] for leak in report["leaks"]])
        self.assertGreaterEqual(report["total"]["allocations"], rounds * 10_000)
        self.assertEqual(mode_of(path), 0o600)
        return report

    def each_writer(self):
        for writer in ["run", "record", "linked"]:
            (self.root / writer).mkdir()
            yield writer, self.root / writer / "a.tide"

    def assert_saved_elsewhere(self, messages, path):
        place = Path(re.search(r"so the capture is in (\S+)", messages)[1])
        self.assertNotRegex(messages, rf"saved .*{path}")
        self.assertTrue(self.assert_whole(place)["complete"])
        return place

    def test_the_folder_is_removed(self):
        for writer, path in self.each_writer():
            messages = self.write_with(writer, path, lambda path=path: shutil.rmtree(path.parent))
            self.assertEqual(self.assert_saved_elsewhere(messages, path).parent, self.spare)

    def test_the_folder_is_moved(self):
        for writer, path in self.each_writer():
            moved = path.parent.with_suffix(".moved")
            messages = self.write_with(writer, path, lambda a=path, b=moved: a.parent.rename(b))
            self.assertEqual(self.assert_saved_elsewhere(messages, path), moved / "a.tide")

    def test_the_file_is_removed(self):
        for writer, path in self.each_writer():
            self.assertIn("was saved there again", self.write_with(writer, path, path.unlink))
            self.assertTrue(self.assert_whole(path)["complete"])

    def test_another_file_takes_its_name(self):
        for writer, path in self.each_writer():
            other = self.root / "other"
            other.write_bytes(NOTES)
            messages = self.write_with(writer, path, lambda a=other, b=path: a.rename(b))
            self.assertEqual(self.assert_saved_elsewhere(messages, path).parent, path.parent)
            self.assertEqual(path.read_bytes(), NOTES)

    def test_it_is_written_over(self):
        for writer, path in self.each_writer():
            shutil.copy(self.capture, path)
            messages = self.write_with(writer, path, lambda path=path: path.write_bytes(NOTES))
            self.assertIn(f"the capture is lost: another program wrote over {path}", messages)
            self.assertNotIn("saved", messages)
            self.assertEqual(Path(f"{path}.old").read_bytes(), self.capture.read_bytes())

    def test_a_capture_that_is_kept_small_goes_on_elsewhere(self):
        (self.root / "gone").mkdir()
        path = self.root / "gone/a.tide"
        messages = self.write_with("run --keep 1M", path, lambda: shutil.rmtree(path.parent), 100)
        (place,) = self.spare.iterdir()
        self.assertIn(f"saved {place}, with only the newest detail", messages)
        self.assert_whole(place, 101)

    def test_children_before_and_after_the_folder_goes(self):
        (self.root / "gone").mkdir()
        script = """"$1"; rm -r "$0"; "$1"; true"""
        path = self.root / "gone/a.tide"
        result = self.call(COMMAND, "run", "-o", path, "--", "sh", "-c", script, path.parent, HELLO)
        (place,) = re.findall(r"saved (\S+\.tide)", result.stderr.decode())
        job = json.loads(self.call(COMMAND, "report", place, "--json").stdout)
        names = [process["name"] for process in job["processes"]]
        self.assertEqual(names.count("tidemark-hello"), 2)
