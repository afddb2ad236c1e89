"""Real PyTorch under the real command. Importing it is slow, so each run answers many questions."""

import itertools
import json
import os
import shlex
import socket
import unittest

from profiled import COMMAND, HERE, Profiled, headline, named, peak_by_owner

PYTHON = os.environ["TIDEMARK_TEST_TORCH_PYTHON"]
SCRIPTS = HERE / "scripts"
OUTPUT_BYTES = 512 * 10 * 4
TOO_LARGE = """
    import contextlib, torch
    with contextlib.suppress(RuntimeError):
        torch.empty(2**47, dtype=torch.uint8)
"""


@unittest.skipUnless(os.path.exists(PYTHON), "no PyTorch: install micromamba, then ./dev test")
class WithTorch(Profiled):
    python = PYTHON

    def facts_without_tidemark(self):
        """With the peak that PyTorch's own profiler gives."""
        facts = json.loads(self.start(PYTHON, SCRIPTS / "train.py", "--profiler").stdout)
        return facts, max(itertools.accumulate(change for change, _ in facts["events"]))


class Training(WithTorch):
    def test_the_capture_agrees_with_pytorchs_profiler(self):
        facts, peak = self.facts_without_tidemark()
        with self.subTest("unchanged"):
            self.check_unchanged(facts, peak)
        with self.subTest("watched"):
            self.check_watched(facts, peak)
        with self.subTest("both at once"):
            self.profile(SCRIPTS / "train.py", "--profiler", TIDEMARK_SAMPLE="1M")
            self.assertEqual(json.loads(self.done.stdout), facts)

    def test_a_tensor_that_is_too_large_is_one_failure(self):
        report = self.profile_text(TOO_LARGE, TIDEMARK_SAMPLE="1M")
        self.assertEqual(report["events"]["failed_allocations"], 1)
        (failure,) = report["out_of_memory"]
        self.assertEqual((failure["pool"], failure["bytes"]), ("malloc", 2**47))
        self.assertIn("torch.empty", headline(failure))

    def check_unchanged(self, facts, peak):
        report = self.profile(SCRIPTS / "train.py")
        self.assertEqual(json.loads(self.done.stdout)["loss"], facts["loss"])
        self.assertNotIn("lacks the hook", self.done.stderr)
        tensors = named(report["pools"], "torch:cpu")
        self.assertEqual((tensors["peak_bytes"], tensors["parent"]), (peak, "malloc"))
        outer = sum(pool["allocated_bytes"] for pool in report["pools"] if pool is not tensors)
        self.assertEqual(report["total"]["allocated_bytes"], outer)
        self.assertEqual([leak for leak in report["leaks"] if leak["pool"] == "torch:cpu"], [])
        kept = [group for group in report["reachable"] if group["pool"] == "torch:cpu"]
        self.assertEqual((kept[0]["count"], kept[0]["bytes"]), (4, 4 * OUTPUT_BYTES))
        self.assertIn("# each step's output", headline(kept[0]))

    def check_watched(self, facts, peak):
        report = self.profile(SCRIPTS / "train.py", "--watch", TIDEMARK_SAMPLE="1M")
        self.assertEqual(json.loads(self.done.stdout)["loss"], facts["loss"])
        tensors = named(report["pools"], "torch:cpu")
        self.assertEqual(tensors["peak_bytes"], peak)
        owners = peak_by_owner(tensors)
        self.assertEqual(sum(owners.values()), peak)
        self.assertEqual(owners["parameters"], facts["parameters"])
        self.assertEqual(owners["gradients"], facts["parameters"])
        self.assertEqual(owners["optimizer state"], facts["state"])
        self.assertEqual(owners["buffers"], facts["buffers"])
        self.assertEqual(owners["activations/1/mix/0"], 512 * 256 * 4)
        self.assertTrue(any(owner.startswith("backward/2") for owner in owners), owners)
        self.assertEqual(report["events"]["steps"], 4)
        self.assertGreater(report["events"]["accesses"], 100)
        for zone, count in (("1.mix (Sequential)", 4), ("aten::linear", 16), ("GeluBackward0", 8)):
            self.assertEqual(named(report["zones"], zone)["count"], count)


class Watching(WithTorch):
    def test_it_changes_nothing_and_can_be_undone(self):
        report = self.profile(SCRIPTS / "watch_is_harmless.py", TIDEMARK_SAMPLE="1M")
        zones = {zone["name"] for zone in report["zones"]}
        self.assertLessEqual({"SGD.step", "EmbeddingBackward0", "aten::sinh"}, zones)
        self.assertIn("aten::_transformer_encoder_layer_fwd", zones)
        self.assertNotIn("aten::atan", zones)
        self.assertEqual(report["events"]["steps"], 3)
        self.assertNotIn("PyTorch", self.done.stderr)

    def test_a_swapped_model_has_its_owners_within_the_first_step(self):
        script = """
            import tidemark, torch
            model = torch.nn.Linear(1000, 1000, bias=False)
            optimizer = torch.optim.Adam(model.parameters())
            tidemark.torch.watch(model, optimizer)
            torch.__future__.set_swap_module_params_on_conversion(True)
            model.double()
            loss = model(torch.ones(1000).double()).sum()
            tidemark.counter("loss", loss)
            loss.backward()
            optimizer.step()
            assert "_init_group" not in vars(optimizer)
        """
        report = self.profile_text(script, TIDEMARK_SAMPLE="1M")
        owners = peak_by_owner(named(report["pools"], "torch:cpu"))
        self.assertEqual(owners["optimizer state"], 16_000_004)
        self.assertEqual((owners["parameters"], owners["gradients"]), (8_000_000, 8_000_000))
        self.assertGreaterEqual(owners["optimizer step"], 8_000_000)
        self.assertNotIn("UserWarning", self.done.stderr)


class Ranks(WithTorch):
    def test_torchrun_gives_a_capture_for_each_and_one_comparison(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.profile(
            *("-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"),
            *(f"--master-port={port}", SCRIPTS / "all_reduce.py"),
            GLOO_SOCKET_IFNAME="lo",
            TIDEMARK_SAMPLE="256K",
        )
        captures = [self.folder / f"run.rank{rank}.tide" for rank in (0, 1)]
        advice = self.done.stderr.split("compare the ranks with: ")[1]
        self.assertEqual(shlex.split(advice), ["tidemark", "report", *map(str, captures)])
        for capture, held in zip(captures, (4 << 20, 64 << 20), strict=True):
            peak = named(self.report(capture)["pools"], "torch:cpu")["peak_bytes"]
            self.assertAlmostEqual(peak, held, delta=1000)
        self.assertIn("rank 1 peaks at", self.start(COMMAND, "report", *captures).stdout)
