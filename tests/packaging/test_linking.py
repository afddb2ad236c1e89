"""An app outside the checkout records, and is viewed, by each way of linking the client."""

import json

import installed

STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"


class OutsideApp(installed.Installed):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shell('cp -r "$SOURCE"/tests/{packaging/{finds,fetches},end_to_end/outside_app} .')

    def assert_records(self, app):
        self.assertEqual(self.shell(f"TIDEMARK_OUTPUT=app.tide {app}"), "evaluations=1\n")
        self.assert_is_viewed("app.tide")
        (leak,) = self.report("app.tide")["leaks"]
        self.assertEqual((leak["label"], leak["bytes"]), ("kept", 64))
        self.assertIn("useEveryMacro", leak["stack"][0]["function"])
        self.assertEqual(leak["stack"][0]["file"], f"{self.folder}/outside_app/every_macro.c")


class Installed(OutsideApp):
    def test_find_package(self):
        self.shell(
            f"""cmake -S finds -B out -G Ninja -DAPP_SOURCES="$PWD/outside_app" \
                    -DCMAKE_CXX_FLAGS="-g {STRICT}"
                cmake --build out"""
        )
        self.assert_records("out/app")

    def test_pkg_config(self):
        self.shell(
            f"""cc -std=c99 -g -O2 {STRICT} "$PWD/outside_app/every_macro.c" -o app \
                    $(pkg-config --cflags --libs tidemark)"""
        )
        self.assert_records("./app")


class Fetched(OutsideApp):
    def test_fetch_content(self):
        # The source as it is now, committed or not, and only what the client should need.
        self.shell(
            """git init --quiet --bare --initial-branch=main origin.git
               export GIT_DIR=$PWD/origin.git GIT_WORK_TREE=$SOURCE
               git -C "$SOURCE" add CMakeLists.txt cmake client protocol
               git -c user.name=test -c user.email= commit --quiet --message=source"""
        )
        self.shell(
            """cmake -S fetches -B out -G Ninja -DTIDEMARK_OPTIMIZE=-O0 \
                   -DAPP_SOURCES="$PWD/outside_app" -DTIDEMARK_URL="file://$PWD/origin.git" \
                   -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_SHARED_LINKER_FLAGS=-fuse-ld=lld
               cmake --build out --parallel 2"""
        )
        self.assert_records("out/app")

        looked_for = self.shell("cmake -LA -N out").replace(str(self.folder), "")
        self.assertNotRegex(looked_for, "Qt6|NVCC|PKG_CONFIG|Python|GTest|fmt_DIR")
        self.assertIn("Total Tests: 0", self.shell("ctest --test-dir out -N"))
        files = self.shell("cmake --install out --prefix theirs >&2; find theirs -type f")
        self.assertEqual(files, "theirs/bin/app\n")
        commands = json.loads((self.folder / "out/compile_commands.json").read_text())
        (own,) = [entry["command"] for entry in commands if entry["file"].endswith("macro.c")]
        self.assertNotRegex(own, "-O0|-w |-fexceptions|-fPI|-fvisibility|-fno-sanitize")
