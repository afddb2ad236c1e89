"""Fills a folder for each fuzz target with the inputs that it starts from."""

import csv
import gzip
import pickle
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
WRITTEN = HERE / "seeds"  # a file's name, up to its first dot, is its target


def snapshot():
    frames = [
        {"name": "malloc()", "filename": "??", "line": 0},
        {"name": "step", "filename": "a.py", "line": 7},
    ]
    block = {"size": 512, "requested_size": 100, "state": "active_allocated", "frames": frames}
    segment = {"device": 0, "address": 4096, "total_size": 4096, "stream": -1, "blocks": [block]}
    actions = ["segment_alloc", "alloc", "oom", "snapshot", "free_requested", "segment_free"]
    trace = [
        {"action": action, "addr": 2**63, "size": 300, "time_us": 2**50 + tick, "frames": frames}
        for tick, action in enumerate(actions)
    ]
    return {
        "segments": [segment],
        "device_traces": [trace, [trace[0] | {"action": "segment_map"}]],
        "external_annotations": [
            {"name": "forward", "stage": stage, "time_us": 2**50 + 0.5}
            for stage in ("START", "END")
        ],
        "settings": (True, None, 10**30),
    }


def write_database(path):
    with open(WRITTEN / "memscope-csv.csv", newline="") as table:
        header, *rows = csv.reader(table)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA page_size = 512")
        columns = ",".join(f'"{name}"' for name in header)
        database.execute(f"CREATE TABLE memscope_dump ({columns})")
        database.executemany(f"INSERT INTO memscope_dump VALUES (?{',?' * 11})", rows)


def zstd_frame(data):
    """One segment of up to 255 bytes, in one raw block."""
    return (
        b"\x28\xb5\x2f\xfd\x20"
        + bytes([len(data)])
        + (len(data) * 8 + 1).to_bytes(3, "little")
        + data
    )


def make(fuzzer, folder):
    shutil.rmtree(folder, ignore_errors=True)

    def place(target, name):
        (folder / target).mkdir(parents=True, exist_ok=True)
        return folder / target / name

    for path in WRITTEN.iterdir():
        shutil.copy(path, place(path.name.split(".")[0], path.name))
    for protocol in (2, 4):
        data = pickle.dumps(snapshot(), protocol)
        place("torch-snapshot", f"protocol-{protocol}").write_bytes(data)
    write_database(place("memscope-sqlite", "dump.db"))

    text = (WRITTEN / "timeline-csv.csv").read_text()
    place("compressed", "gzip").write_bytes(gzip.compress(text.encode("utf-16"), mtime=0))
    place("compressed", "zstd").write_bytes(zstd_frame(text.encode()))
    place("compressed", "utf-16").write_bytes(text.encode("utf-16"))

    subprocess.run([fuzzer, f"--derive-seeds={folder}"], cwd=folder.parent, check=True)
    for path in (HERE.parent / "fixtures").glob("*.tide"):
        shutil.copy(path, place("capture", path.name))
    shutil.copytree(folder / "capture", folder / "stored-index")
