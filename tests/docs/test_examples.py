"""Builds and runs the manual's examples, but for the blocks that are marked no-run.

Fragments of one language are joined into one program, after the context.* that declares what they
take for granted. Commands run page by page, in a folder that setup.sh has filled.
"""

import os
import re
import shutil
import textwrap
import unittest
from pathlib import Path

from installed import SOURCE, Installed
from manual import PAGES, blocks_of, fragments

HERE = Path(__file__).resolve().parent
TORCH_PYTHON = os.environ["TIDEMARK_TEST_TORCH_PYTHON"]
AT_FILE_SCOPE = ("#include", "inline ", "TIDEMARK_REPLACE_NEW_DELETE")
APP_ADDRESS = r"(?<= )(localhost|127\.0\.0\.1)?:8187\b"
REACHES_OUT = (
    r"\b(ssh|scp|sudo|apt|docker|kubectl|pip|curl)\b|\./dev |(?<!step):[1-9]\d{3}|0\.0\.0\.0"
)


def joined_in_c(blocks, context):
    outside, inside = [f'#include "{HERE / context}"'], []
    for block in blocks:
        inside.append("{")
        for number, line in enumerate(block.text.splitlines(), block.line):
            place = outside if line.startswith(AT_FILE_SCOPE) else inside
            place += [f'#line {number} "{block.page}"', line]
        inside.append("}")
    return "\n".join([*outside, "int main(void) {", "CONTEXT", *inside, "}\n"])


def joined_in_python(blocks, context):
    return "\n".join([(HERE / context).read_text(), *(block.text for block in blocks)])


def needs_torch(block):
    return "torch" in block.text


def names_in(report, field):
    return {item["name"] for item in report[field]}


class Examples(Installed):
    def record(self, name, text, command):
        (self.folder / name).write_text(text)
        self.shell(command)
        report = self.report("out.tide")
        self.assertEqual(report["anomaly_groups"], [])
        return report

    def record_compiled(self, compiler, language, context):
        return self.record(
            f"joined.{language}",
            joined_in_c(fragments(language), context),
            f"""{compiler} -Wall -Wno-unused -Werror joined.{language} -o joined \
                    $(pkg-config --cflags --libs tidemark)
                TIDEMARK_OUTPUT=out.tide ./joined""",
        )

    def test_c(self):
        report = self.record_compiled("cc -std=c99", "c", "context.h")
        self.assertLessEqual({"lua", "textures", "cache"}, names_in(report, "pools"))
        self.assertIn("matmul", names_in(report, "kernels"))

    def test_cpp(self):
        report = self.record_compiled("c++ -std=c++17", "cpp", "context.hpp")
        self.assertLessEqual({"new", "textures"}, names_in(report, "pools"))
        self.assertIn("load level", names_in(report, "zones"))

    def test_python(self):
        blocks = [block for block in fragments("python") if not needs_torch(block)]
        program = joined_in_python(blocks, "context.py")
        report = self.record("joined.py", program, "tidemark run -o out.tide -- python3 joined.py")
        self.assertEqual(report["events"]["steps"], 3)

    def test_cmake(self):
        start = """\
            cmake_minimum_required(VERSION 3.16)
            project(Examples C)
            find_package(Tidemark REQUIRED)
            add_executable(app $ENV{SOURCE}/examples/hello.c)
            add_executable(engine $ENV{SOURCE}/examples/hello.c)
            """
        text = textwrap.dedent(start) + "".join(block.text for block in fragments("cmake"))
        build = "cmake -B built -G Ninja; ninja -C built; TIDEMARK_OUTPUT=out.tide built/engine"
        self.assertEqual(self.record("CMakeLists.txt", text, build)["leaked_bytes"], 4096)

    def test_every_json_field_is_in_the_manual(self):
        printed = self.shell(
            """TIDEMARK_OUTPUT=gpu.tide "$BUILD/bin/tidemark-gpu-example" >&2
               tidemark report gpu.tide gpu.tide --tree top-down --histograms --json
               tidemark diff gpu.tide --from start --json
               tidemark check gpu.tide --max-peak 1T --max-leaked 1T --no-growth --json ||
                   test $? = 1"""
        )
        fields = set(re.findall(r'"(\w+)":', re.sub(r'"evidence": {[^}]*}', "", printed)))
        self.assertIn("moved_bytes", fields)
        told = re.findall(r"`(\w+)`", (SOURCE / "docs/reference/json.md").read_text())
        self.assertEqual(fields - set(told), set())

    def test_commands(self):
        ready = self.folder / "ready"
        ready.mkdir()
        self.shell(f'source "{HERE}/setup.sh"', ready, HERE=HERE, TOOLS=self.tools)
        for page in PAGES:
            folder = shutil.copytree(ready, self.folder / "pages" / page.parent.name / page.stem)
            for block in blocks_of(page):
                with self.subTest(f"{page.name}:{block.line}"):
                    self.follow(block, folder)

    def follow(self, block, folder):
        if block.file:
            (folder / block.file).write_text(block.text)
        elif block.runs and block.commands:
            script = re.sub(APP_ADDRESS, "$(waiting_app)", "\n".join(block.commands))
            self.assertNotRegex(script, REACHES_OUT, "mark the block no-run")
            printed = self.shell(f'source "{HERE}/context.sh"\n{script}', folder)
            if block.language == "console":
                headings = r"(?m)^(Memory|Peak|Leaks|Holders|Blocks|Allocated|Check|Job|Anomalies):"
                shown = set(re.findall(headings, block.text))
                self.assertLessEqual(shown, set(re.findall(headings, printed)))
            if block.page.stem in ("getting-started", "find-a-leak"):
                # Its program is given whole, so its figures must be the ones that are shown.
                rows = r"(?m)^  (?! *Growth).*[ (](?:orders\.c|shop\.cpp):\d+.*"
                for row in re.findall(rows, block.text):
                    self.assertIn(row, printed)


@unittest.skipUnless(os.path.exists(TORCH_PYTHON), "there is no PyTorch")
class WithPyTorch(Installed):
    def test_python(self):
        blocks = [block for block in fragments("python") if needs_torch(block)]
        step = "\nmodel(torch.ones(4)).sum().backward()\noptimizer.step()\n"
        (self.folder / "joined.py").write_text(joined_in_python(blocks, "context_torch.py") + step)
        self.shell(f'tidemark run --sample 1M -o out.tide -- "{TORCH_PYTHON}" joined.py')
        self.assertEqual(self.report("out.tide")["events"]["steps"], 1)
