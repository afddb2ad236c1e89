"""Reads Tidemark's exports with other tools, which must find the report's own figures.

usage: read_exports.py TIDEMARK APP EXPORT_DOC [unittest arguments]
"""

import collections
import csv
import decimal
import json
import os
import pathlib
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest

TIDEMARK, APP, DOC = sys.argv[1:4]
FORMATS = [
    "jsonl",
    "timeline-csv",
    "zones-csv",
    "events-csv",
    "sqlite",
    "chrome",
    "folded",
    "pprof",
]
LABELS = {
    b"plain",
    b"a,b;c",
    b'say "hi"',
    b"two\nlines\r",
    b"<b>bold</b>",
    b"=1+1",
    b"+1",
    b"-1",
    b"@cell",
    b"'=quoted",
    b"bad \xff\xc3",
    "\\xFF größe".encode(),
}


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def bytes_of(text):
    """Undoes the escapes, as the manual describes them."""
    return re.sub(rb"\\x(00|5C|[89A-F][0-9A-F])", lambda m: bytes([int(m[1], 16)]), text.encode())


def bytes_of_cell(cell):
    return bytes_of(re.sub(r"^'(?='*[-=+@\t\r])", "", cell))


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def strict_json(text):
    def refuse(word):
        raise ValueError(word)

    return json.loads(text, parse_constant=refuse, parse_float=decimal.Decimal)


class Recorded(unittest.TestCase):
    blocks = 0

    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.capture = cls.folder / "run.tide"
        os.environ.update(TIDEMARK_RUNTIME_DIR=str(cls.folder / "apps"), TIDEMARK_LISTEN="off")
        output_of(APP, str(cls.blocks), env={**os.environ, "TIDEMARK_OUTPUT": str(cls.capture)})
        cls.report = json.loads(output_of(TIDEMARK, "report", cls.capture, "--json"))
        cls.total = cls.report["total"]
        cls.pools = {pool["name"]: pool for pool in cls.report["pools"]}

    def command(self, form, path, *options):
        return [TIDEMARK, "export", self.capture, "--format", form, "-o", path, *options]

    def export(self, form, *options):
        path = self.folder / f"{form}.out"
        output_of(*self.command(form, path, *options))
        return path

    def assert_adds_up(self, changes, totals):
        """`changes` are (type, size) pairs."""
        live = peak = 0
        for kind, size in changes:
            live += -size if kind in ("free", "dealloc") else size
            peak = max(peak, live)
        allocated = [size for kind, size in changes if kind == "alloc"]
        self.assertEqual(
            (len(allocated), sum(allocated), peak, live),
            tuple(
                totals[k] for k in ("allocations", "allocated_bytes", "peak_bytes", "live_bytes")
            ),
        )

    def chrome_events(self):
        return strict_json(self.export("chrome").read_text())["traceEvents"]

    def assert_chrome_has_the_peak(self, events):
        curve = [e["args"]["bytes"] for e in events if e["ph"] == "C" and e["name"] == "total"]
        self.assertEqual(max(curve), self.total["peak_bytes"])
        self.assertEqual(curve[-1], self.total["live_bytes"])


class Formats(Recorded):
    def test_jsonl(self):
        lines = [strict_json(line) for line in self.export("jsonl").read_text().split("\n")[:-1]]
        blocks = [line for line in lines if line["type"] in ("alloc", "keep", "free")]
        for name, pool in self.pools.items():
            self.assert_adds_up([(b["type"], b["size"]) for b in blocks if b["pool"] == name], pool)
        labels = {bytes_of(b["label"]) for b in blocks if "label" in b}
        self.assertEqual(labels, LABELS | {b"done"})
        self.assertEqual((lines[0]["type"], lines[-1]["type"]), ("process", "end"))

    def test_timeline_csv(self):
        rows = rows_of(self.export("timeline-csv"))
        self.assertEqual(list(rows[0]), ["timestamp_ms", "event", "size_bytes", "source"])
        self.assert_adds_up([(r["event"], int(r["size_bytes"])) for r in rows], self.total)
        self.assertLessEqual(LABELS | {b"done"}, {bytes_of_cell(r["source"]) for r in rows})
        rows = rows_of(self.export("timeline-csv", "--pool", "cache"))
        self.assert_adds_up([(r["event"], int(r["size_bytes"])) for r in rows], self.pools["cache"])

    def test_zones_csv(self):
        path = self.export("zones-csv")
        self.assertEqual(
            path.read_text().split("\n")[:2],
            [
                "Name,Count,Total_us,Average_us,Min_us,Max_us,"
                "Memory_Allocated,Memory_Freed,Peak_Memory",
                "timed,3,45000,15000,10000,20000,0,0,0",
            ],
        )
        self.assertLessEqual(LABELS, {bytes_of_cell(row["Name"]) for row in rows_of(path)})

    def test_events_csv(self):
        rows = rows_of(self.export("events-csv"))
        blocks = [r for r in rows if r["event"] in ("alloc", "keep", "free")]
        outer = [(r["event"], int(r["size"])) for r in blocks if not r["inside"]]
        self.assert_adds_up(outer, self.total)
        for name, pool in self.pools.items():
            usage = [int(r["pool_live_bytes"]) for r in blocks if r["pool"] == name]
            self.assertEqual((max(usage), usage[-1]), (pool["peak_bytes"], pool["live_bytes"]))
        self.assertEqual({bytes_of_cell(r["label"]) for r in blocks}, LABELS | {b"done", b""})
        self.assertIn("exported_app.cpp:", blocks[0]["stack"])
        self.assertIn("never_used", {r["finding"] for r in blocks})
        kinds = "process pool alloc keep free access zone metric counter step mark kernel copy"
        kinds += " reserved snapshot out_of_memory anomaly notice end"
        self.assertEqual({r["event"] for r in rows} - {"wait"}, set(kinds.split()))
        snapshot = next(r for r in rows if r["event"] == "snapshot")
        self.assertEqual(strict_json(snapshot["details"])["total_bytes"], 1 << 30)

    def test_no_cell_is_a_formula(self):
        for form in ("timeline-csv", "zones-csv", "events-csv"):
            for row in rows_of(self.export(form)):
                for cell in row.values():
                    self.assertNotRegex(cell, r"^([=+@]|-(?!\d\d))", form)

    def test_per_device(self):
        rows = rows_of(self.export("events-csv"))
        self.export("events-csv", "--per-device")
        self.export("sqlite", "--per-device")
        for device in "01":
            expected = [row for row in rows if row["device"] in ("", device)]
            self.assertLess(len(expected), len(rows))
            self.assertEqual(rows_of(self.folder / f"events-csv.device{device}.out"), expected)
            database = self.folder / f"sqlite.device{device}.out"
            count = output_of("sqlite3", database, "SELECT count(*) FROM events")
            self.assertEqual(int(count), len(expected))

    def test_sqlite(self):
        path = self.export("sqlite")
        self.assertEqual(output_of("sqlite3", path, "PRAGMA integrity_check"), "ok\n")
        sums = "SELECT count(*), sum(size) FROM events WHERE event = 'alloc' AND inside IS NULL"
        self.assertEqual(
            output_of("sqlite3", path, sums),
            f"{self.total['allocations']}|{self.total['allocated_bytes']}\n",
        )
        self.assertIn("USING INDEX", output_of("sqlite3", path, "EXPLAIN QUERY PLAN " + sums))
        database = sqlite3.connect(path)
        self.addCleanup(database.close)
        labels = database.execute("SELECT label FROM blocks WHERE label IS NOT NULL")
        self.assertEqual({bytes_of(label) for (label,) in labels}, LABELS)
        live = database.execute("SELECT sum(size) FROM blocks WHERE end_ns IS NULL GROUP BY pool")
        expected = [pool["live_bytes"] for pool in self.pools.values() if pool["live_count"]]
        self.assertCountEqual([size for (size,) in live], expected)

    def test_resident_memory(self):
        parts = [{"kind": "opaque_heap", "name": "Go'; --", "bytes": 7}]
        records = [
            {"type": "resident", "time": 1000, "stacks": 3, "files": 4},
            {"type": "resident", "time": 2000, "stacks": 3},
            {"type": "resident_breakdown", "time": 1000, "moment": "peak", "parts": parts},
            {"type": "end", "time": 3000},
        ]
        self.capture = self.folder / "resident.jsonl"
        self.capture.write_text("".join(json.dumps(record) + "\n" for record in records))
        path = self.export("sqlite")
        samples = "SELECT time_ns, bytes, stacks, files FROM resident_samples"
        self.assertEqual(output_of("sqlite3", path, samples), "1000|7|3|4\n2000|3|3|0\n")
        self.assertEqual(
            output_of("sqlite3", path, "SELECT * FROM resident_parts"),
            "peak|1000|0|opaque_heap|Go'; --|7\n",
        )
        name = "resident: code and files"
        curve = [event["args"]["bytes"] for event in self.chrome_events() if event["name"] == name]
        self.assertEqual(curve, [4, 0])
        self.capture = self.export("events-csv")
        report = json.loads(output_of(TIDEMARK, "report", self.capture, "--json"))
        self.assertEqual([part["bytes"] for part in report["resident"]["parts"]], [4, 3, 0])

    def test_the_manuals_queries(self):
        path = self.export("sqlite")
        queries = re.findall(r"```sql\n(.*?)```", pathlib.Path(DOC).read_text(), re.DOTALL)
        self.assertEqual(len(queries), 5)
        for query in queries:
            self.assertNotEqual(output_of("sqlite3", "-bail", path, input=query), "", query)

    def test_chrome(self):
        events = self.chrome_events()
        self.assert_chrome_has_the_peak(events)
        marks = {bytes_of(e["name"]) for e in events if e.get("cat") == "mark"}
        self.assertEqual(marks, LABELS)
        self.assert_perfetto_takes(events)
        timed = [e["dur"] for e in events if e["name"] == "timed"]
        self.assertCountEqual(timed, [10000, 20000, 15000])
        self.assertEqual(sum(e.get("cat") in ("kernel", "copy") for e in events), 3)

    def test_chrome_of_awkward_zones_and_a_gap(self):
        zone = {"type": "zone", "time": 6000, "duration": 2000}
        records = [
            {"type": "thread", "id": 1, "system_id": 7},
            {"type": "thread", "id": 2},
            {"type": "thread", "id": 3},
            {"type": "gap", "kind": "joined_late", "events_missing": True},
            {"type": "checkpoint", "time": 5000, "next_block": 1},
            {"type": "checkpoint_end", "counts": {"steps": 40}},
            zone | {"name": "inner", "thread": 1, "depth": 1},
            zone | {"name": "outer", "thread": 1},
            zone | {"name": "\x7f", "thread": 2},
            zone | {"name": "later", "thread": 3, "time": 7000},
            {"type": "step", "time": 9000},
        ]
        source = self.folder / "awkward.jsonl"
        source.write_text("\n".join(map(json.dumps, records)))
        text = output_of(TIDEMARK, "export", source, "--format", "chrome", "-o", "-")
        self.assertNotIn("\x7f", text)
        events = strict_json(text)["traceEvents"]
        self.assert_perfetto_takes(events)
        self.assertEqual([e["name"] for e in events if e["tid"] == 7], ["outer", "inner"])
        steps = [(e["name"], e["ts"], e["dur"]) for e in events if e.get("cat") == "step"]
        self.assertEqual(steps, [("step 41", 5, 4)])

    def assert_perfetto_takes(self, events):
        spans = collections.defaultdict(list)
        pids = {}
        for event in events:
            self.assertEqual(pids.setdefault(event["tid"], event["pid"]), event["pid"])
            self.assertTrue(event["ph"] == "M" or event["ts"] >= 0)
            if event["ph"] == "X":
                spans[event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
        for track in spans.values():
            for start, end in track:
                self.assertFalse([other for other in track if start < other[0] < end < other[1]])

    def test_folded(self):
        weights = {"peak": "peak_bytes", "live": "live_bytes"}
        weights |= {"allocated": "allocated_bytes", "count": "allocations"}
        for weight, field in weights.items():
            for totals, options in ((self.total, []), (self.pools["cache"], ["--pool", "cache"])):
                lines = output_of(*self.command("folded", "-", "--by", weight, *options))
                counts = [int(line.rsplit(" ", 1)[1]) for line in lines.splitlines()]
                self.assertEqual(sum(counts), totals[field])
                self.assertIn(";main;", lines)

    def test_pprof(self):
        path = self.export("pprof")
        pprof = ["go", "tool", "pprof"]
        variables = {**os.environ, "HOME": str(self.folder)}
        types = {"alloc_objects": "allocations", "alloc_space": "allocated_bytes"}
        types |= {"inuse_space": "live_bytes", "peak_space": "peak_bytes"}
        for sample_type, field in types.items():
            options = ["-top", "-lines", "-unit=B", f"-sample_index={sample_type}"]
            top = output_of(*pprof, *options, path, env=variables)
            self.assertRegex(top, rf"of {self.total[field]}B? total")
            self.assertIn("exported_app.cpp:", top)
        self.assertIn('say "hi"', output_of(*pprof, "-tags", path, env=variables))


EARLIER_EXPORT = "timestamp_ms,event,size_bytes,source\n1,alloc,8,precious\n"


class Failures(Recorded):
    blocks = 200_000

    def setUp(self):
        self.out = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory())) / "out"
        self.out.write_text(EARLIER_EXPORT)

    def assert_untouched(self):
        self.assertEqual(list(self.out.parent.iterdir()), [self.out])
        self.assertEqual(self.out.read_text(), EARLIER_EXPORT)

    def assert_refused(self, command, cause, **options):
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        self.assertEqual((result.returncode, result.stdout), (2, ""), command)
        self.assertIn(cause, result.stderr)
        self.assert_untouched()

    def test_a_thinned_curve_keeps_its_peak(self):
        self.assert_chrome_has_the_peak(self.chrome_events())

    def test_a_full_disk(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        for form in FORMATS:
            self.assert_refused(self.command(form, self.out), "cannot write", preexec_fn=limit)

    def test_an_interrupt(self):
        with subprocess.Popen(self.command("sqlite", self.out), stderr=subprocess.PIPE) as export:
            while export.poll() is None and len(list(self.out.parent.iterdir())) == 1:
                time.sleep(0.001)
            export.terminate()
            self.assertIn(b"interrupted", export.stderr.read())
        self.assertEqual(export.returncode, 2)
        self.assert_untouched()

    def test_bad_usage(self):
        self.assert_refused(self.command("xml", self.out), "choose from jsonl")
        self.assert_refused(self.command("pprof", self.out, "--per-device"), "per device")
        self.assert_refused(self.command("pprof", self.out, "--pool", "x"), "gpu:0")
        self.assert_refused(self.command("folded", self.out, "--by", "x"), "choose from peak")
        self.assert_refused(self.command("sqlite", "-"), "needs a file")
        self.assert_refused(self.command("jsonl", self.out / "below"), "cannot write")
        self.assert_refused(self.command("jsonl", self.capture), str(self.capture))
        self.assertTrue(self.capture.read_bytes().startswith(b"TIDEMARK"))

    def test_a_name_for_a_device_is_not_the_input(self):
        source = self.folder / "copy.device1.csv"
        source.write_bytes(self.capture.read_bytes())
        command = [TIDEMARK, "export", source, "--format", "events-csv", "--per-device"]
        self.assert_refused([*command, "-o", self.folder / "copy.csv"], "being read")
        self.assertEqual(source.read_bytes(), self.capture.read_bytes())

    def test_importing_a_timeline(self):
        source = self.folder / "timeline.csv"
        source.write_text("timestamp_ms,event,size_bytes,source\n1,alloc,8,a\n")
        command = [TIDEMARK, "import", source, "-o", "-"]
        self.assert_refused(command, "needs a file", cwd=self.out.parent)
        self.assertIn("was whole", output_of(TIDEMARK, "report", source, "--json"))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[4:])
