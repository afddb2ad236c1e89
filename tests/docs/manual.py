"""The pages of the manual, and their fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

from installed import SOURCE

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/**/*.md"))]
FENCED = re.compile(r"^( *)```(\w*)( no-run)?\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    page: Path
    line: int
    language: str
    runs: bool
    text: str

    @property
    def file(self):
        """The name in a comment that begins a whole file, as in /* orders.c */."""
        named = re.match(r"(?:/\*|//|#) (\w+\.\w+)(?: \*/)?\n", self.text)
        return named and named[1]

    @property
    def commands(self):
        text = self.text.replace("\\\n", "")
        if self.language == "console":
            return re.findall(r"^\$ (.*)", text, re.MULTILINE)
        return text.splitlines() if self.language == "sh" else []


def blocks_of(page):
    text = page.read_text()
    for found in FENCED.finditer(text):
        line = text.count("\n", 0, found.start(4)) + 1
        body = re.sub(f"(?m)^{found[1]}", "", found[4])
        yield Block(page, line, found[2], not found[3], body)


def prose_of(page):
    return FENCED.sub("", page.read_text())


def fragments(language):
    blocks = (block for page in PAGES for block in blocks_of(page))
    return [
        block for block in blocks if block.language == language and block.runs and not block.file
    ]
