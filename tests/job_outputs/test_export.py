"""The exports of a job, as their readers see them."""

import collections
import contextlib
import csv
import gzip
import json
import shutil
import sqlite3
import subprocess
import unittest

from jobs import KIB, Jobs

CSV_FORMATS = ["timeline-csv", "zones-csv", "events-csv"]
FORMATS = [*CSV_FORMATS, "jsonl", "sqlite", "chrome", "folded", "pprof"]
JOB_COLUMNS = ["process", "pid", "process_name"]
ODD_NAME = "=a;b,c"


class Export(Jobs):
    names = ("small", "large", "steady", ODD_NAME)

    @classmethod
    def setUpClass(cls):
        """The job peaks at 3,000 + 5,000 KiB, after steady has left its own peak of 7,000."""
        super().setUpClass()
        children = (
            f"./small hold 1000 zone; ./small hold 2000; './{ODD_NAME}' hold 500;"
            "./large hold 5000 free lose 40; exit 0"
        )
        words = ["hold", "7000", "free", "hold", "3000", "zone", "run", children, "free"]
        cls.record("job.tide", "./steady", *words)
        cls.report = json.loads(cls.call("report", "job.tide", "--json").stdout)

    def export(self, form, *options):
        path = self.folder / f"out.{form}"
        self.call("export", "job.tide", "--format", form, "-o", path, *options)
        return path

    def table(self, form, *options):
        with self.export(form, *options).open(newline="") as file:
            return list(csv.DictReader(file))

    def folded(self, *options, frame=""):
        sums = collections.Counter()
        for line in self.export("folded", *options).read_text().splitlines():
            stack, weight = line.rsplit(" ", 1)
            if frame in stack:
                sums[stack.split(";")[0]] += int(weight)
        return sums

    def offset_of(self, name):
        return next(one["offset_ns"] for one in self.report["processes"] if one["name"] == name)

    def test_folded_peak_is_the_jobs(self):
        held = self.folded(frame="holdBlock")
        self.assertEqual(held, {"[steady]": 3000 * KIB, "[large]": 5000 * KIB})
        self.assertEqual(self.folded().total(), self.report["job"]["peak_bytes"])
        own = self.folded("--process", "steady", frame="holdBlock")
        self.assertEqual(own.total(), 7000 * KIB)
        self.assertNotIn("[steady]", own)

    def test_folded_sums_processes_of_one_name(self):
        self.assertEqual(
            self.folded("--by", "live", frame="holdBlock"),
            {"[small]": 3000 * KIB, "[=a,b,c]": 500 * KIB},
        )

    def test_pool(self):
        peaks = self.folded("--pool", "malloc", frame="holdBlock")
        self.assertEqual(peaks["[steady]"], 7000 * KIB)
        words = ["job.tide", "--format", "folded", "--pool", "none", "-o", "-"]
        self.assertIn("no pool named none; it has", self.call("export", *words, status=2).stderr)

    def test_columns_are_added_at_the_end(self):
        for form in "timeline-csv", "zones-csv", "events-csv":
            alone = self.table(form, "--process", "steady")
            rows = self.table(form)
            self.assertEqual(list(rows[0]), list(alone[0]) + JOB_COLUMNS)
            self.assertEqual(sum(row["process_name"] == "steady" for row in rows), len(alone))
            self.assertFalse([row for row in rows if None in row or None in row.values()])

    def test_timeline_is_merged_by_time(self):
        rows = self.table("timeline-csv")
        times = [float(row["timestamp_ms"]) for row in rows]
        self.assertEqual(times, sorted(times))
        self.assertEqual(
            [
                (row["process_name"], row["event"], int(row["size_bytes"]) // KIB)
                for row in rows
                if int(row["size_bytes"]) in range(500 * KIB, 8000 * KIB, 500 * KIB)
            ],
            [
                ("steady", "alloc", 7000),
                ("steady", "dealloc", 7000),
                ("steady", "alloc", 3000),
                ("small", "alloc", 1000),
                ("small", "alloc", 2000),
                ("'" + ODD_NAME, "alloc", 500),
                ("large", "alloc", 5000),
                ("large", "dealloc", 5000),
                ("steady", "dealloc", 3000),
            ],
        )

    def test_events_have_the_jobs_clock_and_unique_ids(self):
        rows = self.table("events-csv")
        ids = [row["id"] for row in rows if row["event"] in ("alloc", "keep", "live")]
        self.assertEqual(len(ids), len(set(ids)))
        own = [row["time_ns"] for row in self.table("events-csv", "--process", "large")]
        shifted = [row["time_ns"] for row in rows if row["process_name"] == "large"]
        self.assertEqual(
            [int(time) - self.offset_of("large") for time in shifted if time],
            [0] + [int(time) for time in own if time],
        )

    def test_sqlite(self):
        with contextlib.closing(sqlite3.connect(self.export("sqlite"))) as database:
            blocks = database.execute(
                """SELECT p.name, parent.name, size / 1024, function, b.end_ns IS NULL
                FROM blocks b JOIN stacks s ON s.id = b.stack JOIN processes p ON p.id = b.process
                LEFT JOIN processes parent ON parent.id = p.parent
                WHERE function LIKE '%Block' AND s.process = b.process
                  AND b.start_ns BETWEEN p.start_ns AND p.end_ns ORDER BY b.start_ns"""
            ).fetchall()
            processes = database.execute("SELECT pid, name, exit_status FROM processes").fetchall()
        self.assertEqual(
            blocks,
            [
                ("steady", None, 7000, "holdBlock", 0),
                ("steady", None, 3000, "holdBlock", 0),
                ("small", "sh", 1000, "holdBlock", 1),
                ("small", "sh", 2000, "holdBlock", 1),
                (ODD_NAME, "sh", 500, "holdBlock", 1),
                ("large", "sh", 5000, "holdBlock", 0),
                ("large", "sh", 40, "loseBlock", 1),
            ],
        )
        reported = [(one["process"]["pid"], one["name"], 0) for one in self.report["processes"]]
        self.assertEqual(processes, reported)

    def test_chrome(self):
        events = json.loads(self.export("chrome").read_text())["traceEvents"]
        names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
        self.assertEqual(names, {p["process"]["pid"]: p["name"] for p in self.report["processes"]})
        tracks = {(event["pid"], event["tid"]) for event in events}
        self.assertEqual(len(tracks), len({tid for _, tid in tracks}))
        totals, most = {}, 0
        for event in sorted((e for e in events if e["name"] == "total"), key=lambda e: e["ts"]):
            totals[event["pid"]] = event["args"]["bytes"]
            most = max(most, sum(totals.values()))
        self.assertEqual((most, sum(totals.values())), (self.report["job"]["peak_bytes"], 0))

    @unittest.skipUnless(shutil.which("go"), "go is not installed")
    def test_pprof(self):
        tags = ["go", "tool", "pprof", "-tags", "-unit=B", "-focus=holdBlock", self.export("pprof")]
        text = subprocess.run(tags, capture_output=True, text=True, check=True).stdout
        self.assertRegex(text, rf"{5000 * KIB}(\.0)?B \(.*\): large")
        self.assertRegex(text, rf"{3000 * KIB}(\.0)?B \(.*\): steady")

    def test_jsonl_opens_as_the_same_job(self):
        def essence(report):
            fields = ("name", "parent_pid", "state", "exit_status", "offset_ns", "total")
            return (
                report["job"]["peak_bytes"],
                report["job"]["leaked_bytes"],
                [[process[field] for field in fields] for process in report["processes"]],
            )

        exported = self.export("jsonl")
        (self.folder / "job.gz").write_bytes(gzip.compress(exported.read_bytes()))
        self.call("import", exported, "-o", "again.tide")
        records = [json.loads(line) for line in exported.read_text().splitlines()]
        (self.folder / "list.json").write_text(json.dumps(records, indent=1))
        for file in exported, "job.gz", "list.json", "again.tide":
            again = json.loads(self.call("report", file, "--json").stdout)
            self.assertEqual(essence(again), essence(self.report), file)

    def test_each_part_of_jsonl_is_a_capture(self):
        parts = []
        for line in self.export("jsonl").read_text().splitlines(keepends=True):
            record = json.loads(line)
            if record["type"] == "process":
                parts.append((record["job"], []))
            parts[-1][1].append(line)
        self.assertEqual(len(parts), self.report["job"]["process_count"])
        for place, lines in parts:
            (self.folder / "part.jsonl").write_text("".join(lines))
            again = json.loads(self.call("report", "part.jsonl", "--json").stdout)
            first = self.report["processes"][place["process"] - 1]
            self.assertEqual(
                (place["name"], place["offset_ns"], again["total"]),
                (first["name"], first["offset_ns"], first["total"]),
            )

    def test_only_one_process_is_read_back_from_csv(self):
        for form in "events-csv", "timeline-csv":
            self.assertIn("--process", self.call("report", self.export(form), status=2).stderr)
            again = self.call("report", self.export(form, "--process", "large"), "--json")
            self.assertGreaterEqual(json.loads(again.stdout)["total"]["peak_bytes"], 5000 * KIB)

    def test_a_jobs_export_may_be_replaced(self):
        for form in FORMATS:
            size = self.export(form).stat().st_size
            self.assertLess(self.export(form, "--process", "large").stat().st_size, size)
