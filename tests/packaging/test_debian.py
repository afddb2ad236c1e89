"""The Debian packages, unpacked beside the system."""

from installed import InScratch


class Packages(InScratch):
    prefix_name = "root/usr"

    def test_the_command_works_without_the_viewer_and_needs_no_qt(self):
        self.shell(
            """cpack --config "$BUILD/CPackConfig.cmake" -B . -D CPACK_DEBIAN_COMPRESSION_TYPE=gzip
               dpkg-deb --extract tidemark_*.deb root"""
        )
        needs = self.shell("dpkg-deb --field tidemark_*.deb Depends Recommends")
        self.assertIn("libdw1", needs)
        self.assertNotRegex(needs, "qt|tidemark")
        self.shell(
            """cc -g "$SOURCE/examples/hello.c" -I "$PREFIX/include" -o hello
               tidemark run -o run.tide -- ./hello"""
        )
        (leak,) = self.report("run.tide")["leaks"]
        self.assertEqual((leak["bytes"], leak["stack"][0]["function"]), (4096, "main"))
        self.assertIn("not installed", self.shell("! tidemark view run.tide 2>&1"))

        needs = self.shell("dpkg-deb --field tidemark-viewer_*.deb Depends")
        self.assertRegex(needs, "libqt6widgets6")
        self.shell("dpkg-deb --extract tidemark-viewer_*.deb root")
        self.assert_is_viewed("run.tide")
        for package in "tidemark", "tidemark-viewer":
            licence = self.prefix / f"share/doc/{package}/copyright"
            self.assertIn("MIT License", licence.read_text())
