"""Two types of one name in two libraries link without a word, and then corrupt each other."""

import collections
import re
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
TYPE = r"(?:class|struct|union|enum class|enum) (\w+)(?: final)?(?: : [^;]*)? \{"


def types_with_linkage(text):
    """It relies on clang-format, which leaves the contents of a namespace unindented."""
    namespaces = []
    for line in text.splitlines():
        if opened := re.fullmatch(r"namespace ?([\w:]*) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (defined := re.match(TYPE, line)) and all(namespaces):
            yield "::".join([*namespaces, defined[1]])


class TypeNames(unittest.TestCase):
    def test_no_two_types_share_a_name(self):
        places = collections.defaultdict(set)
        for folder in "client", "protocol", "server", "viewer":
            for path in (SOURCE / folder).rglob("*.[ch]pp"):
                for name in types_with_linkage(path.read_text()):
                    places[name].add(str(path.relative_to(SOURCE)))
        self.assertIn("tidemark::server::File", places)
        self.assertEqual({name: paths for name, paths in places.items() if len(paths) > 1}, {})
