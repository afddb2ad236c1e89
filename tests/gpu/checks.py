"""Compares what Tidemark records on a GPU with what CUDA and PyTorch say themselves."""

import argparse
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import traceback

from recording import Recording, objects_in, output_of

HERE = pathlib.Path(__file__).resolve().parent
MIB = 1 << 20
# What the driver may take beside a block of 512 MiB: page tables, and a pool's first chunk.
DRIVER_SLACK = 40 * MIB
# Only malloc is sampled: tensors and the GPU stay exact.
SAMPLED = "--sample", "1M"


class Checks:
    def __init__(self, options):
        self.options = options
        self.failures = 0

    def verdict(self, passed, line):
        self.failures += not passed
        print(f"  {'pass' if passed else 'FAIL'}  {line}")

    def compare(self, what, ours, source, theirs, slack=0):
        passed = ours == theirs or (slack > 0 and ours is not None and abs(ours - theirs) <= slack)
        within = f" (within {slack:.0f})" if slack else ""
        self.verdict(passed, f"{what}: Tidemark {ours}, {source} {theirs}{within}")

    def record(self, name, command, variables=None, flags=()):
        capture = self.options.captures / f"{name}.tide"
        return Recording(self.options.tidemark, capture, command, variables, flags)

    def probe(self, task):
        recording = self.record(
            task, [self.options.probe, task], {"TIDEMARK_CUPTI": self.options.cupti}
        )
        return recording.told, recording.events()

    def allocations(self):
        """Each kind of allocation, against what was asked for and cudaMemGetInfo"""
        (*kinds, ending), events = self.probe("allocations")
        for asked in kinds:
            self.compare_kind(asked, events)
        for name, freed in ("reset", True), ("leaked", False):
            found = [b["freed"] for b in events["alloc"] if b["size"] == ending[name]]
            self.compare(f"the {name} block has ended", found, "expected", [freed])
        self.compare("anomalies", len(events["anomaly"]), "expected", 0)

    def compare_kind(self, asked, events):
        kind = asked["kind"]
        held = next(mark["time"] for mark in events["mark"] if mark["text"] == kind)
        found = [
            (block["pool"], block["size"], block["freed"])
            for block in events["alloc"]
            if block["address"] == asked["address"]
            and block["time"] <= held <= block["end"]
            and str(block["kind"]).startswith(kind)
        ]
        self.compare(
            f"{kind}: pool, size, freed", found, "asked", [(asked["pool"], asked["size"], True)]
        )
        # Managed memory takes none of the device's until it is touched there.
        taken = 0 if kind in ("managed", "pinned") else sum(size for _, size, _ in found)
        driver = asked["before"] - asked["after"]
        self.compare(f"{kind}: bytes on the device", taken, "cudaMemGetInfo", driver, DRIVER_SLACK)
        earlier = [snapshot for snapshot in events["snapshot"] if snapshot["time"] < held]
        free = (
            max(earlier, key=lambda snapshot: snapshot["time"])["free_bytes"] if earlier else None
        )
        self.compare(
            f"{kind}: free in the snapshot", free, "cudaMemGetInfo", asked["after"], 4 * MIB
        )

    def kernels(self):
        """Kernel counts, streams and durations, against CUDA events"""
        runs, events = self.probe("kernels")
        for run in runs:
            name = run["name"]
            found = [k for k in events["kernel"] if (k["launch"] or {}).get("zone") == name]
            self.compare(f"{name}: kernels", len(found), "launched", run["count"])
            self.compare(
                f"{name}: names", {k["name"] for k in found}, "source", {"spin(char*, long)"}
            )
            if name != "graph":  # which runs on streams of its own
                streams = {k["stream"] for k in found}
                self.compare(f"{name}: streams", streams, "cudaStreamGetId", {run["stream"]})
            total = sum(k["duration"] for k in found)
            self.compare(f"{name}: nanoseconds", total, "events", run["ns"], 0.02 * run["ns"])
            zone = next(zone for zone in events["zone"] if zone["name"] == name)
            first, last = zone["time"], zone["time"] + zone["duration"] + 100_000
            inside = sum(first <= k["time"] and k["time"] + k["duration"] <= last for k in found)
            self.compare(
                f"{name}: kernels before the host's wait ends", inside, "launched", run["count"]
            )
            using = {a["correlation"] for a in events["access"] if a["address"] == run["data"]}
            users = sum(k["correlation"] in using for k in found)
            self.compare(f"{name}: kernels that may use the block", users, "launched", run["count"])
        dropped = sum(line["dropped_gpu_records"] for line in events["uncounted"])
        self.compare("dropped records", dropped, "expected", 0)

    def training(self):
        """A training loop's peaks, against PyTorch's own"""
        for expandable in False, True:
            setting = f"expandable_segments:{expandable}"
            variables = {"PYTORCH_CUDA_ALLOC_CONF": setting, "PYTORCH_ALLOC_CONF": setting}
            name = "training-expandable" if expandable else "training"
            recording = self.record(name, [sys.executable, HERE / "train.py"], variables, SAMPLED)
            theirs, report = recording.told[-1], recording.report()
            pools = {pool["name"]: pool for pool in report["pools"]}
            tensors, driver = pools.get("torch:cuda:0", {}), pools.get("cuda:0", {})
            device = next((place for place in report["places"] if place["device"] == 0), {})
            for what, ours, source, figure, slack in (
                ("peak", tensors.get("peak_bytes"), "max_memory_allocated", "allocated", 0),
                (
                    "reserved",
                    tensors.get("peak_reserved_bytes"),
                    "max_memory_reserved",
                    "reserved",
                    0,
                ),
                # Libraries such as cuBLAS take a little from the driver themselves.
                (
                    "driver's blocks",
                    driver.get("peak_bytes"),
                    "max_memory_reserved",
                    "reserved",
                    128 * MIB,
                ),
                (
                    "device, counted once",
                    device.get("peak_bytes"),
                    "max_memory_reserved",
                    "reserved",
                    128 * MIB,
                ),
            ):
                self.compare(f"{setting}: {what}", ours, source, theirs[figure], slack)

    def out_of_memory(self):
        """A forced out-of-memory"""
        (asked,), events = self.probe("out-of-memory")
        self.compare(
            "events", len(events["out_of_memory"]), "failed calls", int(asked["result"] == 2)
        )
        for event in events["out_of_memory"]:
            self.compare("size", event["bytes"], "asked", asked["size"], 2 * MIB)
            self.compare("live in the pool", event["live_bytes"], "held", asked["held"])
            self.compare(
                "free", event["device_free_bytes"], "cudaMemGetInfo", asked["free"], DRIVER_SLACK
            )
            self.compare("total", event["device_total_bytes"], "cudaMemGetInfo", asked["total"])
            frames = next((s["frames"] for s in events["stack"] if s["id"] == event["stack"]), [])
            self.verdict(any(f.get("function") == "main" for f in frames), "its stack reaches main")

    def step_time(self):
        """Step time: at most 5% more than without Tidemark"""
        train = [sys.executable, HERE / "train.py"]
        rounds = [
            (
                objects_in(output_of(train))[-1],
                self.record("step-time", train).told[-1],
                self.record("step-time-sampled", train, flags=SAMPLED).told[-1],
                objects_in(output_of([*train, "--history"]))[-1],
            )
            for _ in range(3)
        ]
        for figure in "step", "small_step":
            times = [
                statistics.median(run[figure] for run in runs) for runs in zip(*rounds, strict=True)
            ]
            plain, ours = times[:2]
            ways = "plain", "Tidemark", "Tidemark --sample 1M", "PyTorch's memory history"
            line = ", ".join(
                f"{way} {time * 1e3:.2f} ms ({time / plain - 1:+.1%})"
                for way, time in zip(ways, times, strict=True)
            )
            if figure == "step":
                self.verdict(ours <= 1.05 * plain, line)
            else:
                print(f"  note  a model so small that launches are all its time: {line}")

    def example(self):
        """The example's macros, with CUPTI and without"""
        for cupti in "1", "0":
            variables = {"TIDEMARK_CUDA": cupti, "TIDEMARK_CUPTI": self.options.cupti}
            command = [HERE / "bin/tidemark-cuda-example", "10"]
            events = self.record(f"example-{cupti}", command, variables).events()
            kernels = sum((k["launch"] or {}).get("zone") == "add batch" for k in events["kernel"])
            self.compare(f"TIDEMARK_CUDA={cupti}: kernels", kernels, "launched", 10)
            sizes = [block["size"] for block in events["alloc"] if block["label"] == "sum"]
            self.compare(f"TIDEMARK_CUDA={cupti}: labelled blocks", sizes, "asked", [64 * MIB])


ALL = (
    Checks.allocations,
    Checks.kernels,
    Checks.training,
    Checks.out_of_memory,
    Checks.step_time,
    Checks.example,
)
# PyTorch brings a runtime of its own, which may suit a driver that the bundle's does not.
WITH_PYTORCH = Checks.training, Checks.step_time


def find_cupti():
    """The host's own copy suits its driver best. The bundle's is the last resort."""
    toolkit = pathlib.Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    folders = [toolkit / "lib64", toolkit / "extras/CUPTI/lib64"]
    folders += [pathlib.Path(folder, "nvidia/cu13/lib") for folder in sys.path]
    folders.append(HERE / "lib/cupti")
    return next((str(path) for folder in folders for path in folder.glob("libcupti.so.1?")), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "numbers", nargs="*", type=int, help=f"which checks, 1 to {len(ALL)}; default: all"
    )
    parser.add_argument("--captures", type=pathlib.Path, help="the folder to keep them in")
    parser.add_argument("--tidemark", default=HERE / "bin/tidemark")
    parser.add_argument("--probe", default=HERE / "bin/tidemark-gpu-probe")
    parser.add_argument("--cupti", default=find_cupti())
    options = parser.parse_args()
    if not all(1 <= number <= len(ALL) for number in options.numbers):
        parser.error(f"the checks are numbered 1 to {len(ALL)}")

    found = subprocess.run([options.probe], capture_output=True, text=True)
    if found.returncode == 77:
        print(f"Skipped: no GPU here ({found.stdout.strip()}), so nothing was checked.")
        print(f"The bundle is {HERE}. Copy it to a machine with a GPU, and start ./run in it.")
        return 0

    options.captures = options.captures or pathlib.Path(tempfile.mkdtemp(prefix="tidemark-gpu-"))
    options.captures.mkdir(parents=True, exist_ok=True)
    checks = Checks(options)
    with tempfile.TemporaryDirectory() as adverts:
        os.environ.update(TIDEMARK_LISTEN="off", TIDEMARK_RUNTIME_DIR=adverts)
        for number in options.numbers or range(1, len(ALL) + 1):
            print(f"{number}. {ALL[number - 1].__doc__}")
            if found.returncode != 0 and ALL[number - 1] not in WITH_PYTORCH:
                cause = (found.stdout + found.stderr).strip() or f"status {found.returncode}"
                checks.verdict(False, f"the bundle's CUDA runtime cannot start: {cause}")
                continue
            try:
                ALL[number - 1](checks)
            except Exception:  # GPU time is scarce: the other checks still run
                checks.verdict(False, traceback.format_exc())
    print(f"{checks.failures} failed. The captures are in {options.captures}.")
    return 1 if checks.failures else 0


if __name__ == "__main__":
    sys.exit(main())
