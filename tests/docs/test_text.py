"""What the manual points to and names exists."""

import functools
import re
import subprocess
import unittest

from help_names import commands_in, options_in
from installed import BUILD, SOURCE
from manual import PAGES, blocks_of, prose_of

LINK = r"\]\((?!https?:)([^)]+)\)"
OPTION = r"(?<![\w-])--[a-z][a-z-]*"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@functools.cache
def help_of(*command):
    return subprocess.check_output([BUILD / "bin/tidemark", *command, "--help"], text=True)


class Text(unittest.TestCase):
    def test_links_lead_somewhere(self):
        broken = []
        for page in {*PAGES, *SOURCE.glob("*.md")}:
            for link in re.findall(LINK, prose_of(page)):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors_of(target)):
                    broken.append(f"{page.name}: {link}")
        self.assertEqual(broken, [])

    def test_the_contents_list_every_page(self):
        contents = SOURCE / "docs/README.md"
        listed = {contents.parent / link for link in re.findall(LINK, prose_of(contents))}
        self.assertEqual(set(PAGES[1:]) - listed, {contents})

    def test_commands_and_their_options_exist(self):
        unknown = []
        for page in PAGES:
            lines = [line for block in blocks_of(page) for line in block.commands]
            for line in lines + re.findall(r"`([^`]+)`", prose_of(page)):
                use = r"(?:^|[ '\"])tidemark(?: ([a-z]+)|-viewer)\b(.*?)(?= -- | \| | #|;|&&|$)"
                for name, rest in re.findall(use, line):
                    exists = name in ["", *commands_in(help_of())]
                    given = set(re.findall(OPTION, rest))
                    if not exists or given - options_in(help_of(name or "view")):
                        unknown.append(f"{page.name}: {line}")
        self.assertEqual(unknown, [])

    def test_every_option_is_in_the_manual(self):
        told = set(re.findall(OPTION, "".join(page.read_text() for page in PAGES)))
        for name in commands_in(help_of()):
            self.assertEqual(options_in(help_of(name)) - told, set(), name)

    def test_macros_and_variables_exist(self):
        told = set(re.findall(r"TIDEMARK_\w*[A-Z]\b", "".join(page.read_text() for page in PAGES)))
        folders = ["CMakeLists.txt", "client", "protocol", "python", "server", "tests", "viewer"]
        search = ["grep", "-rhoIE", "TIDEMARK_[A-Z_]+", *folders]
        self.assertEqual(
            told - set(subprocess.check_output(search, cwd=SOURCE, text=True).split()), set()
        )
