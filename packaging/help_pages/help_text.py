"""What a program's --help says, taken apart."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

# Commands that become another program, which has pages of its own and may not be installed.
DELEGATES = {"view": "tidemark-viewer"}


@dataclass
class Option:
    names: list[str]
    value: str
    text: str

    @property
    def choices(self) -> list[str]:
        """The words of a list such as "a, b or c" that begins the text or follows a colon."""
        plain = re.sub(r" \(.*?\)", "", self.text)
        listed = re.findall(r"(?:^|: )((?:[a-z-]+(?:, | or ))+[a-z-]+)(?=$|[,.;])", plain)
        return re.split(", | or ", listed[-1]) if listed and self.value else []


@dataclass
class Command:
    words: list[str]
    summary: str = ""
    usage: str = ""
    paragraphs: list[str] = field(default_factory=list)
    arguments: dict[str, str] = field(default_factory=dict)
    options: list[Option] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    summaries: dict[str, str] = field(default_factory=dict)
    commands: list["Command"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.words[-1]


def output_of(program: Path, *arguments: str) -> str:
    return subprocess.check_output([program, *arguments], text=True)


def _rows(body: str) -> dict[str, str]:
    """Two columns. The second may go on in lines that are indented further."""
    lines = re.sub(r"\n {4,}", "  ", body).splitlines()
    rows = (line.strip().partition("  ") for line in lines)
    return {left: " ".join(right.split()) for left, _, right in rows}


def _option(spelling: str, text: str) -> Option:
    words = spelling.replace(",", " ").split()
    names = [word for word in words if word.startswith("-")]
    return Option(names, " ".join(words[len(names) :]), text)


def read(program: Path, *subcommand: str) -> Command:
    command = Command([program.name, *subcommand])
    text = output_of(program, *subcommand, "--help")
    before, command.usage, after = re.split(r"^Usage: (.*)$", text, flags=re.MULTILINE)
    for block in re.split(r"\n{2,}", (before + after).strip()):
        heading, _, body = block.partition("\n")
        if heading == "Options:":
            command.options = [_option(*row) for row in _rows(body).items()]
        elif heading == "Arguments:":
            command.arguments = _rows(body)
        elif heading == "Commands:":
            command.summaries = _rows(body)
        elif heading == "Examples:":
            command.examples = [line.strip() for line in body.splitlines()]
        else:
            command.paragraphs.append(block)
    command.summary = " ".join(command.paragraphs[0].split()).split(". ")[0].rstrip(".")
    command.commands = [read(program, name) for name in command.summaries if name not in DELEGATES]
    return command
