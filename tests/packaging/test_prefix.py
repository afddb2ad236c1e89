"""Each part finds the others in a prefix that has been moved."""

import re

from installed import BUILD, Installed

PROGRAM = """
import os, tidemark
with tidemark.zone("work"):
    kept = bytearray(5_000_000)
print(tidemark.__file__, *(v for k, v in os.environ.items() if "INJECTION64" in k), sep="\\n")
"""


class Moved(Installed):
    prefix_name = "a moved prefix"

    def test_run_brings_the_recorder_the_module_and_the_hooks(self):
        paths = self.shell('tidemark run -o run.tide -- python3 -Bc "$CODE"', CODE=PROGRAM)
        hooks = list(BUILD.glob("lib/tidemark/libtidemark-[cn]*.so"))
        self.assertEqual(len(paths.splitlines()), 1 + len(hooks))
        for path in paths.splitlines():
            self.assertTrue(path.startswith(f"{self.prefix}/lib/tidemark/"), path)
        (zone,) = self.report("run.tide")["zones"]
        self.assertGreater(zone["allocated_bytes"], 5_000_000)
        self.assert_is_viewed("run.tide")

    def test_nothing_is_loaded_from_the_build(self):
        dynamic = self.shell(
            """find "$PREFIX" -type f '(' -name '*.so*' -o -path '*/bin/*' ')' \
                   -exec readelf --dynamic {} +"""
        )
        self.assertIn("libtidemark-preload.so", dynamic)
        self.assertNotRegex(dynamic, "RPATH|RUNPATH")

    def test_the_manual_has_all_that_it_shows_and_links_to(self):
        manual = self.prefix / "share/doc/tidemark/manual"
        links = [
            page.parent / link
            for page in manual.rglob("*.md")
            for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
        ]
        self.assertGreater(len(links), 5)
        self.assertEqual([link for link in links if not link.exists()], [])

    def test_a_desktop_opens_captures_with_the_viewer(self):
        entry = "share/applications/tidemark-viewer.desktop"
        self.assertEqual(self.shell(f"desktop-file-validate {entry}", self.prefix), "")
        self.shell(
            "update-mime-database share/mime; update-desktop-database share/applications",
            self.prefix,
        )
        kind = "application/x-tidemark-capture"
        share = self.prefix / "share"
        self.assertIn(f"{kind}:*.tide", (share / "mime/globs").read_text())
        opened_with = (share / "applications/mimeinfo.cache").read_text()
        self.assertIn(f"{kind}=tidemark-viewer.desktop", opened_with)
        self.assertTrue((share / "icons/hicolor/scalable/apps/tidemark.svg").exists())
