"""The checks that need the machine's own Python, with PyTorch or CuPy."""

import shutil
import statistics

from bench import BUNDLE, MIB, Bench, MissingError
from recording import Command, Recording, launched_in, named, told_by

# Libraries such as cuBLAS take a little from the driver themselves.
LIBRARY_SLACK = 128 * MIB
# train.py launches this kernel once in each step, and nothing else does.
TALLY = "bitwise_not"
NEEDED_TO_SHARE = {"CUPTI": [13, 3], "the driver's CUDA": [13, 3], "PyTorch": [2, 14]}
LOOK_FOR_MODULE = """import importlib.util, json, sys
print(json.dumps({"python": sys.executable, "found": bool(importlib.util.find_spec(sys.argv[1]))}))
"""


def python_with(bench: Bench, module: str, name: str) -> str:
    """The interpreter itself, and not a wrapper that would get a capture of its own."""
    if not shutil.which(bench.options.python):
        raise MissingError(f"this machine has no {bench.options.python}, and so no {name}")
    told = told_by([bench.options.python, "-c", LOOK_FOR_MODULE, module])[-1]
    if not told["found"]:
        raise MissingError(f"{told['python']} has no {name}")
    return str(told["python"])


def trainer(bench: Bench) -> Command:
    return [python_with(bench, "torch", "PyTorch"), "-B", bench.options.train]


def require_tally(bench: Bench, what: str, recording: Recording) -> None:
    """Shows that CUPTI was at work from the first step to the last."""
    steps = recording.told[-1]["steps"]
    bench.measure(f"{what}: tally kernels", recording.kernels(TALLY), "steps", steps)


def training(bench: Bench) -> None:
    """A training loop's peaks, against PyTorch's own"""
    train = trainer(bench)
    for expandable in False, True:
        setting = f"expandable_segments:{expandable}"
        variables = {"PYTORCH_CUDA_ALLOC_CONF": setting, "PYTORCH_ALLOC_CONF": setting}
        name = "expandable" if expandable else "segments"
        recording = bench.record(name, [*train, "peaks"], variables, sampled=True)
        theirs = recording.told[-1]
        tensors = recording.pool(theirs["pool"])
        bench.measure(
            f"{name}: peak", tensors.get("peak_bytes"), "max_memory_allocated", theirs["allocated"]
        )
        for what, ours, slack in (
            ("reserved", tensors.get("peak_reserved_bytes"), 0),
            ("driver's blocks", recording.pool("cuda:0").get("peak_bytes"), LIBRARY_SLACK),
            ("device, counted once", recording.place(0).get("peak_bytes"), LIBRARY_SLACK),
        ):
            bench.measure(f"{name}: {what}", ours, "max_memory_reserved", theirs["reserved"], slack)


def step_time(bench: Bench) -> None:
    """Step time: at most 5% more than without Tidemark, while its kernels are recorded"""
    timed = [*trainer(bench), "times"]
    ways = "plain", "Tidemark", "Tidemark --sample 1M", "PyTorch's memory history"
    rounds = []
    for _ in range(bench.options.rounds):
        plain = told_by(timed)[-1]
        exact, sampled = bench.record("exact", timed), bench.record("sampled", timed, sampled=True)
        # TIDEMARK_SAMPLE in the environment would make the default look cheaper than it is.
        bench.compare(
            "exact: bytes between samples", exact.report["process"]["sample_bytes"], "asked", 0
        )
        require_tally(bench, "exact", exact)
        require_tally(bench, "sampled", sampled)
        history = told_by([*timed, "--history"])[-1]
        rounds.append((plain, exact.told[-1], sampled.told[-1], history))
    for figure in "step", "small_step":
        times = [statistics.median(run[figure] for run in way) for way in zip(*rounds, strict=True)]
        line = ", ".join(
            f"{way} {time * 1e3:.2f} ms ({time / times[0] - 1:+.1%})"
            for way, time in zip(ways, times, strict=True)
        )
        if figure == "step":
            bench.verdict(times[1] <= 1.05 * times[0], "a step with Tidemark takes at most 5% more")
            bench.note(f"a step: {line}")
        else:
            bench.note(f"a step so small that launches are all its time: {line}")


def pytorch_kernels(bench: Bench) -> None:
    """PyTorch's kernels, against its profiler's count in a run without Tidemark"""
    train = trainer(bench)
    theirs = told_by([*train, "steps", "--profiler"])[-1]
    recording = bench.record("steps", [*train, "steps"], sampled=True)
    bench.measure("kernels", recording.kernels(), "PyTorch's profiler", theirs["kernels"])
    require_tally(bench, "steps", recording)


def watch(bench: Bench) -> None:
    """tidemark.torch.watch on the device: owners, steps and zones"""
    recording = bench.record("watch", [*trainer(bench), "watch"], sampled=True)
    theirs, events = recording.told[-1], recording.events()
    tensors = recording.pool(theirs["pool"])
    bench.measure("peak", tensors.get("peak_bytes"), "max_memory_allocated", theirs["allocated"])
    for owner in "parameters", "gradients", "optimizer state":
        ours = named(tensors.get("peak_owners", []), owner).get("bytes")
        bench.measure(owner, ours, "their tensors", theirs[owner])
    # On a GPU, the backward pass runs on a thread of its own.
    owners = {str(site["owner"]) for site in events["site"] if site["pool"] == theirs["pool"]}
    for part in "activations", "backward":
        layers = {name.split("/")[2] for name in owners if name.startswith(f"{part}/layers/")}
        bench.measure(f"layers with an owner under {part}", len(layers), "built", theirs["layers"])
    bench.measure("steps", recording.report["events"]["steps"], "taken", theirs["steps"])
    in_zone = launched_in(f"aten::{TALLY}_", events["kernel"])
    bench.measure("tally kernels in their operator's zone", len(in_zone), "steps", theirs["steps"])


def profiler(bench: Bench) -> None:
    """PyTorch's profiler beside Tidemark: missed kernels are counted, and CUPTI 13.3 is shared"""
    command = [*trainer(bench), "steps", "--profiler"]
    # Kineto, the default backend, cannot share CUPTI, and may take its records.
    kineto = bench.record("kineto", command, sampled=True, whole=False)
    theirs, ours = kineto.told[-1], kineto.kernels(TALLY)
    blocks = kineto.pool("cuda:0").get("allocations", 0)
    bench.verdict(blocks > 0, f"the driver's blocks are recorded: {blocks}")
    missed = min(kineto.report["events"]["dropped_gpu_records"], max(theirs["steps"] - ours, 0))
    bench.measure(
        "tally kernels, recorded or counted as missed", ours + missed, "steps", theirs["steps"]
    )
    bench.note(f"Tidemark got {kineto.kernels()} kernels, and Kineto {theirs['kernels']}")

    too_old = [
        f"{part} is {'.'.join(map(str, theirs[part]))}, and must be {needed[0]}.{needed[1]}"
        for part, needed in NEEDED_TO_SHARE.items()
        if theirs[part] < needed
    ]
    if too_old:
        bench.note(f"sharing CUPTI is NOT CHECKED: {'; '.join(too_old)}")
        return
    backend = "cupti_monitor" if theirs["PyTorch"] == [2, 14] else "cuspy"
    shared = bench.record("shared", [*command, "--backend", backend], sampled=True)
    require_tally(bench, "shared", shared)
    bench.measure("shared: kernels", shared.kernels(), backend, shared.told[-1]["kernels"])


def cupy(bench: Bench) -> None:
    """CuPy's arrays and kernels, against its memory pool's own figures"""
    command: Command = [python_with(bench, "cupy", "CuPy"), "-B", BUNDLE / "programs/arrays.py"]
    recording = bench.record_with_any_cupti("cupy", command)
    theirs, arrays = recording.told[-1], recording.pool("cupy:0")
    bench.measure("peak", arrays.get("peak_bytes"), "used_bytes", theirs["used"])
    bench.measure("arrays", arrays.get("allocations"), "made", theirs["arrays"])
    bench.measure("arrays freed", arrays.get("frees"), "made", theirs["arrays"])
    for what, scope in (
        ("driver's blocks", recording.pool("cuda:0")),
        ("device, counted once", recording.place(0)),
    ):
        bench.measure(what, scope.get("peak_bytes"), "total_bytes", theirs["total"], 16 * MIB)
    bench.measure("kernels", recording.kernels("cupy_add"), "the sum on the device", theirs["sum"])
