"""The diff of two jobs, and of two moments of one."""

import json

from jobs import KIB, Jobs


class Diff(Jobs):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.record_script("a.tide", "./steady hold 9000; ./small hold 1000; ./large hold 5000")
        cls.record_script(
            "b.tide",
            "./large hold 4500 lose 8; ./small hold 3000; ./steady hold 9000; ./extra hold 70",
        )

    def diff(self, *words):
        return json.loads(self.call("diff", *words, "--json").stdout)

    def changes(self, diff, figure):
        """Of the kinds that are no shell, in KiB."""
        return [
            (kind["name"], kind["change"], kind[figure]["bytes_change"] / KIB)
            for kind in diff["job"]["kinds"]
            if kind["name"] != "sh"
        ]

    def largest_change(self, diff, topic):
        change = diff["job"]["most_changed"][topic][0]
        return change["stack"][0]["function"], change["bytes_change"] / KIB

    def test_kinds_pair_by_name_and_the_largest_change_is_first(self):
        diff = self.diff("a.tide", "b.tide", "--filter", "Block")
        self.assertEqual(
            self.changes(diff, "peaks"),
            [
                ("small", "grew", 2000),
                ("large", "shrank", -492),
                ("extra", "came", 70),
                ("steady", "same", 0),
            ],
        )
        back = self.diff("b.tide", "a.tide", "--filter", "Block")
        self.assertIn(("extra", "went", -70), self.changes(back, "peaks"))

    def test_a_wrapper_hides_nothing(self):
        diff = self.diff("a.tide", "b.tide")
        job = diff["job"]
        self.assertEqual(diff["after"]["process"]["name"], "sh")
        self.assertEqual(job["most_changed"]["name"], "small")
        self.assertEqual(self.largest_change(diff, "peak_holders"), ("holdBlock", 2000))
        self.assertEqual(job["summary"]["leaks"]["bytes_change"], 8 * KIB)
        for side, file, count in ("before", "a.tide", 4), ("after", "b.tide", 5):
            report = json.loads(self.call("report", file, "--json").stdout)["job"]
            self.assertEqual(job[side]["process_count"], count)
            for figure in "peak", "resident_peak":
                self.assertEqual(job["summary"][figure][f"bytes_{side}"], report[f"{figure}_bytes"])

    def test_text_shows_a_small_new_leak(self):
        text = self.call("diff", "a.tide", "b.tide", "--top", "1").stdout
        self.assertRegex(text, r"processes +4 +5 +\+1\n")
        self.assertRegex(text, r"grew +small .*\+1\.95 MiB\n +shrank +large .*\+8\.00 KiB\n")
        self.assertRegex(text, r"(?s)==> small \(pid \d+\) and small .*holdBlock")

    def test_process_picks_one(self):
        diff = self.diff("a.tide", "b.tide", "--process", "large")
        self.assertEqual(diff["summary"]["leaks"]["bytes_change"], 8 * KIB)
        self.assertEqual(diff["summary"]["peak_holders"]["bytes_change"], -492 * KIB)

    def test_a_wrapper_may_come_and_a_program_may_be_renamed(self):
        bare = self.record("bare.tide", "./small", "hold", "400")
        diff = self.diff(bare, "a.tide")
        self.assertIn(("small", "grew", 600), self.changes(diff, "peaks"))
        old = self.record_script("old.tide", "./small hold 400")
        new = self.record_script("new.tide", "./large hold 900")
        diff = self.diff(old, new)
        self.assertEqual(self.changes(diff, "peaks"), [("large", "grew", 500)])
        self.assertEqual(diff["job"]["kinds"][0]["name_before"], "small")

    def test_processes_of_one_name_pair_by_order_unless_they_are_shuffled(self):
        def run(file, sizes):
            return self.record_script(file, "; ".join(f"./small hold {size}" for size in sizes))

        first = run("first.tide", [100, 2000, 3000])
        grown = self.diff(first, run("grown.tide", [5000, 2000, 3000]))
        self.assertEqual(self.largest_change(grown, "peak_holders"), ("holdBlock", 4900))
        shuffled = self.diff(first, run("shuffled.tide", [3000, 150, 2000]))
        self.assertEqual(self.largest_change(shuffled, "peak_holders"), ("holdBlock", 50))

    def test_two_moments(self):
        words = ["worker", "100", "step", "hold", "20", "worker", "700", "step", "worker", "3"]
        script = f"./extra hold 900; ./steady {' '.join(words)}"
        file = self.record_script("steps.tide", script)

        # The worker has no steps, and extra had ended by then.
        by_steps = self.diff(file, "--from", "step:1", "--to", "step:2", "--filter", "holdBlock")
        grown = [("steady", "grew", 700), ("steady", "grew", 20)]
        self.assertEqual(self.changes(by_steps, "changes"), grown)
        self.assertEqual(self.largest_change(by_steps, "changes"), ("holdBlock", 700))
        to_end = self.diff(file, "--from", "step:1", "--filter", "holdBlock")
        self.assertEqual(self.changes(to_end, "changes"), [("steady", "grew", 703), grown[1]])

        # Each block is live just after its allocation, on the job's clock.
        rows = self.call("export", file, "--format", "timeline-csv", "-o", "-").stdout.splitlines()
        times = {row.split(",")[2]: row.split(",")[0] + "ms" for row in rows if ",alloc," in row}
        moments = "--from", times[str(900 * KIB)], "--to", times[str(700 * KIB)]
        self.assertEqual(
            self.changes(self.diff(file, *moments, "--filter", "holdBlock"), "changes"),
            [("extra", "went", -900), ("steady", "came", 800), ("steady", "came", 20)],
        )

    def test_a_moment_that_no_process_has_is_an_error(self):
        self.assertIn("no steps", self.call("diff", "a.tide", "--from", "step:1", status=2).stderr)
