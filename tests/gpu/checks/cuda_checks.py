"""The checks that need only a GPU and its driver. Most of them record probe.cu."""

import collections
import time
from pathlib import Path

from bench import BUNDLE, MIB, Bench
from recording import Command, Json, Recording, launched_in, start

KINDS = ["device", "pitched", "managed", "pinned", "virtual", "stream-ordered", "graph"]
# What the driver may take beside a block of 512 MiB: page tables, and a pool's first chunk.
DRIVER_SLACK = 40 * MIB
# Half of the smallest block that the probe holds on the host.
HOST_SLACK = 24 * MIB
# Over the last eight of ten million kernels, that is about 4 bytes for each.
MOST_GROWTH = 32 * MIB
CUDA_ERROR_OUT_OF_MEMORY = 2


def allocations(bench: Bench) -> None:
    """Each kind of allocation, against what was asked for and cudaMemGetInfo"""
    recording = bench.probe("allocations")
    events = recording.events()
    *kinds, ending = recording.told
    for kind, asked in zip(KINDS, kinds, strict=True):
        compare_kind(bench, kind, asked, events)
    for name, freed in ("reset", True), ("leaked", False):
        found = [block["freed"] for block in events["alloc"] if block["size"] == ending[name]]
        bench.compare(f"the {name} block has ended", found, "expected", [freed])


def compare_kind(bench: Bench, kind: str, asked: Json, events: dict[str, list[Json]]) -> None:
    held = next((mark["time"] for mark in events["mark"] if mark["text"] == kind), -1)
    found = [
        block
        for block in events["alloc"]
        if block["address"] == asked["address"]
        and block["time"] <= held <= block["end"]
        and str(block["kind"]).startswith(kind)
    ]
    size = sum(block["size"] for block in found)
    bench.measure(f"{kind}: size", size, "asked", asked["size"])
    fates = [(block["pool"], block["freed"]) for block in found]
    bench.compare(f"{kind}: pool, freed", fates, "asked", [(asked["pool"], True)])
    # Managed memory takes none of the device's until it is touched there.
    taken = 0 if kind in ("managed", "pinned") else size
    driver = asked["before"] - asked["after"]
    bench.compare(f"{kind}: bytes on the device", taken, "cudaMemGetInfo", driver, DRIVER_SLACK)
    earlier = [snapshot for snapshot in events["snapshot"] if snapshot["time"] < held]
    free = max(earlier, key=lambda snapshot: snapshot["time"])["free_bytes"] if earlier else None
    bench.measure(f"{kind}: free in the snapshot", free, "cudaMemGetInfo", asked["after"], 4 * MIB)


def kernels(bench: Bench) -> None:
    """Kernel counts, streams and durations, against CUDA events"""
    recording = bench.probe("kernels")
    events = recording.events()
    for name, run in zip(("first stream", "second stream", "graph"), recording.told, strict=True):
        found = launched_in(name, events["kernel"])
        bench.measure(f"{name}: kernels", len(found), "launched", run["count"])
        bench.compare(f"{name}: names", {k["name"] for k in found}, "source", {"spin(char*, long)"})
        if name != "graph":  # which runs on streams of its own
            streams = {k["stream"] for k in found}
            bench.compare(f"{name}: streams", streams, "cudaStreamGetId", {run["stream"]})
        total = sum(k["duration"] for k in found)
        bench.measure(f"{name}: nanoseconds", total, "events", run["ns"], 0.02 * run["ns"])
        inside = sum(
            zone["time"] <= k["time"]
            and k["time"] + k["duration"] <= zone["time"] + zone["duration"] + 100_000
            for zone in events["zone"]
            if zone["name"] == name
            for k in found
        )
        bench.measure(
            f"{name}: kernels that end in the host's wait", inside, "launched", run["count"]
        )
        using = {a["correlation"] for a in events["access"] if a["address"] == run["data"]}
        users = sum(k["correlation"] in using for k in found)
        bench.measure(f"{name}: kernels that may use the block", users, "launched", run["count"])


def out_of_memory(bench: Bench) -> None:
    """A forced out-of-memory"""
    recording = bench.probe("out-of-memory")
    (asked,), failures = recording.told, recording.report["out_of_memory"]
    refused = int(asked["result"] == CUDA_ERROR_OUT_OF_MEMORY)
    bench.measure("events", len(failures), "failed calls", refused)
    for event in failures:
        bench.measure("size", event["bytes"], "asked", asked["size"], 2 * MIB)
        bench.measure("live in the pool", event["live_bytes"], "held", asked["held"])
        free, total = event["device_free_bytes"], event["device_total_bytes"]
        bench.measure("free", free, "cudaMemGetInfo", asked["free"], DRIVER_SLACK)
        bench.measure("total", total, "cudaMemGetInfo", asked["total"])
        bench.verdict(has_frame(event, "main"), "its stack reaches main")


def has_frame(item: Json, function: str) -> bool:
    return any(function in frame["function"] for frame in item["stack"])


def example(bench: Bench) -> None:
    """The example's macros, with CUPTI and without"""
    batches = 10
    for cupti in "1", "0":
        setting = f"TIDEMARK_CUDA={cupti}"
        command: Command = [BUNDLE / "bin/tidemark-cuda-example", str(batches)]
        recording = bench.record_with_any_cupti(
            f"example-{cupti}", command, {"TIDEMARK_CUDA": cupti}
        )
        events = recording.events()
        found = launched_in("add batch", events["kernel"])
        bench.measure(f"{setting}: kernels", len(found), "launched", batches)
        sizes = [block["size"] for block in events["alloc"] if block["label"] == "sum"]
        bench.compare(f"{setting}: labelled blocks", sizes, "asked", [64 * MIB])
        # The macros would give all of the above if CUPTI never loaded.
        plain = recording.pool("cuda:0:async").get("allocations", 0)
        bench.compare(f"{setting}: blocks with no macro", plain, "expected", batches * int(cupti))


def pinned(bench: Bench) -> None:
    """Pinned memory counts once in the host's total, as the same blocks from malloc do"""
    for first in "64", "256":
        locked, ordinary = bench.probe("pinned", first), bench.probe("unpinned", first)
        what, held = f"with {first} MiB first", locked.told[-1]["held"]
        bench.measure(
            f"{what}: pinned", locked.pool("cuda:pinned").get("peak_bytes"), "asked", held
        )
        ours, theirs = (run.report["total"]["peak_bytes"] for run in (locked, ordinary))
        bench.verdict(theirs >= held, f"{what}: the total with malloc, {theirs}, covers {held}")
        bench.measure(f"{what}: total", ours, "with malloc", theirs, HOST_SLACK)
        host = locked.place(None).get("peak_bytes")
        bench.measure(f"{what}: host", host, "with malloc", theirs, HOST_SLACK)


def leaks(bench: Bench) -> None:
    """The driver's and CUPTI's own host memory is no leak, and planted leaks are found"""
    tidy, leaky = bench.probe("tidy"), bench.probe("leaky")
    for name, recording, status in ("tidy", tidy, 0), ("leaky", leaky, 1):
        bench.measure(
            f"{name}: kernels", recording.kernels(), "launched", recording.told[-1]["kernels"]
        )
        scan = recording.report["scan"]
        bench.verdict(scan["done"], f"{name}: the scan was made {scan['reason']}".strip())
        others = [leak for leak in recording.report["leaks"] if not has_frame(leak, "plantLeaks")]
        bench.compare(f"{name}: other leaks", [origin_of(leak) for leak in others[:3]], "made", [])
        gate = start([recording.tidemark, "check", recording.capture, "--max-leaked", "0"])
        print(gate.communicate()[0])
        bench.compare(f"{name}: the status of `check`", gate.returncode, "expected", status)
    planted = leaky.told[0]
    found: collections.Counter[str] = collections.Counter()
    for leak in leaky.report["leaks"]:
        found[leak["pool"]] += leak["bytes"] * has_frame(leak, "plantLeaks")
    for pool in "malloc", "cuda:pinned", "cuda:0":
        # A stale pointer may hide a block or two from the scan.
        slack = 3 * planted[pool] // planted["blocks"] if pool == "malloc" else 0
        bench.measure(f"leaked in {pool}", found.pop(pool, 0), "planted", planted[pool], slack)
    bench.compare("planted bytes that leak in other pools too", sum(found.values()), "made", 0)
    kept = sum(group["bytes"] for group in tidy.report["runtime_kept"])
    bench.note(f"the driver, CUPTI and other runtimes keep {kept / MIB:.1f} MiB")


def origin_of(leak: Json) -> str:
    frames = [
        f"{frame['function'][:40]} in {Path(frame['module']).name}" for frame in leak["stack"]
    ]
    return f"{leak['bytes']} bytes of {leak['pool']} from {', '.join(frames[:2])}"


def graph_order(bench: Bench) -> None:
    """A graph's blocks are allocated, used and freed in the order in which they were captured"""
    recording = bench.probe("graph-of-blocks")
    events = recording.events()
    *blocks, ending = recording.told
    asked = [block["size"] // MIB for block in blocks] * ending["launches"]
    found = [block for block in events["alloc"] if block["pool"] == "cuda:0:graph"]
    bench.compare("MiB in order", [block["size"] // MIB for block in found], "captured", asked)
    peak = recording.pool("cuda:0:graph").get("peak_bytes")
    bench.measure("peak", peak, "the largest block", max(asked) * MIB)
    used = {access["id"] for access in events["access"]}
    in_order = sum(block["id"] in used and block["freed"] for block in found)
    bench.measure("blocks that are used, then freed", in_order, "captured", len(asked))


def injection_path(bench: Bench) -> None:
    """CUDA_INJECTION64_PATH=none does not turn recording off"""
    recording = bench.probe("tidy", variables={"CUDA_INJECTION64_PATH": "none"})
    bench.measure("kernels", recording.kernels(), "launched", recording.told[-1]["kernels"])
    bench.measure("peak", recording.pool("cuda:0").get("peak_bytes"), "asked", MIB)


def many_kernels(bench: Bench) -> None:
    """Ten million kernels: none is lost, and neither the app nor tidemark grows"""
    began = time.monotonic()
    recording = bench.probe("many-kernels", str(bench.options.kernels))
    bench.measure("launches", recording.told[-1]["kernels"], "asked", bench.options.kernels)
    bench.measure("kernels", recording.kernels(), "launched", bench.options.kernels)
    accesses = recording.report["events"]["accesses"]
    bench.measure("uses of their block", accesses, "launched", bench.options.kernels)
    for process in "app", "tidemark":
        compare_growth(bench, recording, process)
    megabytes, seconds = recording.capture.stat().st_size / MIB, time.monotonic() - began
    bench.note(f"the capture has {megabytes:.1f} MiB; to record and read it took {seconds:.0f} s")


def compare_growth(bench: Bench, recording: Recording, process: str) -> None:
    """The first fifth is left for buffers to reach their size."""
    _, warm, *later = (tenth[process] for tenth in recording.told)
    bench.verdict(
        warm > 0 and max(later) - warm <= MOST_GROWTH,
        f"{process}: {warm / MIB:.1f} MiB resident after a fifth, then up to {max(later) / MIB:.1f}"
        f" (within {MOST_GROWTH // MIB})",
    )
