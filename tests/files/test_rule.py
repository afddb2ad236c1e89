"""The rule in docs/reference/files.md, tried on every writer."""

import errno
import gzip
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from writers import (
    BUILD,
    COMMAND,
    FORMATS,
    HELLO,
    NOTES,
    SCENARIO,
    VIEWER,
    Writers,
    mode_of,
)

INCLUDE = Path(__file__).resolve().parents[2] / "client/include"
STRANGER = 54321
# Loads the client, starts a capture if it is given a path, and is killed.
KILLED_APP = """import ctypes, os, sys
client = ctypes.CDLL(sys.argv[1])
if sys.argv[2:]:
    client.tidemark_start_capture(sys.argv[2].encode())
os.kill(os.getpid(), 9)
"""


class Replacing(Writers):
    def test_a_file_of_another_kind_stays_under_any_name(self):
        def check(write, _, folder):
            notes = folder / "notes.txt"
            notes.write_bytes(NOTES)
            (folder / "link.tide").symlink_to("notes.txt")
            (folder / "further.tide").symlink_to(folder / "link.tide")
            for name in ["notes.txt", "link.tide", "further.tide"]:
                self.assert_refused(write(folder / name), b"it exists, and is no ")
            self.assertEqual(notes.read_bytes(), NOTES)
            self.assertEqual(len(list(folder.iterdir())), 3)

        self.for_each_writer(check)

    def test_an_earlier_file_is_replaced_and_its_other_names_keep_it(self):
        def check(write, start, folder):
            path = folder / "out"
            self.assert_written(write(path), path, start)
            path.chmod(0o666)
            os.link(path, folder / "kept")
            earlier = path.read_bytes()
            self.assert_written(write(path), path, start)
            self.assertFalse(path.samefile(folder / "kept"))
            self.assertEqual((folder / "kept").read_bytes(), earlier)
            self.assertEqual(sorted(os.listdir(folder)), ["kept", "out"])

        self.for_each_writer(check)

    def test_our_own_link_stays_and_leads_to_the_new_file(self):
        def check(write, start, folder):
            (folder / "deep").mkdir()
            (folder / "link").symlink_to("deep/../deep/out")
            for _ in ["dangling", "to the earlier file"]:
                self.assert_written(write(folder / "link"), folder / "deep/out", start)
                self.assertTrue((folder / "link").is_symlink())

        self.for_each_writer(check)

    def test_a_folder_and_a_loop_of_links_are_refused(self):
        def check(write, _, folder):
            (folder / "loop").symlink_to("loop")
            self.assert_refused(write(folder / "loop"), b"Too many levels")
            self.assert_refused(write(folder), b"it is a directory")

        self.for_each_writer(check)

    def assert_stays(self, path, *forms):
        before = path.read_bytes()
        for form in forms:
            self.assert_refused(self.export(form, path), b"is no export")
        self.assertEqual(path.read_bytes(), before)

    def test_an_export_replaces_exports_of_other_formats_and_nothing_that_resembles_one(self):
        for form in sorted(FORMATS, key=lambda form: form == "folded"):
            self.assertEqual(self.export(form, self.root / "out").returncode, 0, form)
        with closing(sqlite3.connect(self.root / "shop.sqlite")) as database:
            database.execute("CREATE TABLE events(name)")
        (self.root / "backup.gz").write_bytes(gzip.compress(NOTES))
        (self.root / "budget.csv").write_text("month,amount\nMay,12\n")
        (self.root / "package.json").write_text('{"name": "shop"}\n')
        (self.root / "scores.txt").write_text("Ada 12\nBob 7\n")
        shutil.copy(self.capture, self.root / "other.tide")
        for form, name in [
            ("sqlite", "shop.sqlite"),
            ("pprof", "backup.gz"),
            ("events-csv", "budget.csv"),
            ("chrome", "package.json"),
            ("folded", "scores.txt"),
            ("jsonl", "other.tide"),
        ]:
            self.assert_stays(self.root / name, form)

    def test_a_pprof_export_is_told_by_its_contents(self):
        ours = gzip.decompress(self.export("pprof", "-").stdout)
        strings_last = b"\n\4\x08\1\x10\2" + b"2\0" + b"2\x0binuse_space" + b"2\5bytes"
        for name in ["heap.prof", "heap.pb", "heap.pb.gz"]:
            path = self.root / name
            path.write_bytes(gzip.compress(ours))
            self.assert_written(self.export("pprof", path), path, FORMATS["pprof"])
            for other in [b"mine\n", b"", strings_last]:
                path.write_bytes(gzip.compress(other))
                self.assert_stays(path, "pprof", "jsonl")

    def test_a_pprof_export_with_fewer_sample_types_can_be_written_again(self):
        self.table.write_text(
            "desc: (none)\ncmd: app\ntime_unit: ms\n#-----------\nsnapshot=0\n#-----------\n"
            "time=0\nmem_heap_B=8\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=empty\n"
        )
        self.assertEqual(self.call(COMMAND, "import", self.table, "-o", self.capture).returncode, 0)
        path = self.root / "out"
        for _ in range(2):
            self.assert_written(self.export("pprof", path), path, FORMATS["pprof"])
        self.assertNotIn(b"alloc_objects", gzip.decompress(path.read_bytes()))

    def test_folded_stacks_give_way_only_to_folded_stacks_and_only_if_they_look_like_ours(self):
        path = self.root / "out.folded"
        for ours in [self.export("folded", "-").stdout, b"app+0x1070;f 3\n", b"_start;main 8\n"]:
            path.write_bytes(ours)
            self.assert_stays(path, *(FORMATS.keys() - {"folded"}))
            self.assert_refused(self.in_app("tidemark_write_zones_csv", path))
            self.assert_written(self.export("folded", path), path, b"")
        for other in [
            b"apples;red 3\npears 4\n",
            b"app;[unknown] 250000\napp;_start;main;work 750000\n",
            b"[todo];b 1\n[todo];a 2\n",
            b"[todo];a 0\n",
        ]:
            path.write_bytes(other)
            self.assert_stays(path, "folded", "jsonl")

    def test_folded_stacks_of_an_import_can_be_written_again(self):
        self.table.write_text("v 10400 3\ns 4 /app\ns 3 a;b\ni 1 1 2\nt 1 0\na 8 1\n+ 0\n")
        self.call(COMMAND, "import", self.table, "-o", self.capture)
        for _ in range(2):
            self.assert_written(self.export("folded", self.root / "out"), self.root / "out", b"a,b")

    def test_a_database_that_the_user_has_changed_stays(self):
        path = self.root / "out.sqlite"
        for change in [
            "CREATE TABLE notes(text)",
            "CREATE VIEW big AS SELECT * FROM blocks WHERE size > 99",
            "CREATE INDEX by_size ON events(size)",
            "INSERT INTO findings(message) VALUES('mine')",
            "PRAGMA journal_mode = WAL; CREATE TABLE notes(text)",
        ]:
            self.export("sqlite", path)
            with closing(sqlite3.connect(path)) as database:
                database.execute("SELECT count(*) FROM blocks").fetchall()
            self.assert_written(self.export("sqlite", path), path, FORMATS["sqlite"])
            with closing(sqlite3.connect(path)) as database:
                database.executescript(change)
                self.assert_stays(path, "sqlite", "jsonl")
            path.unlink()

    def test_a_write_protected_file_stays(self):
        def check(write, _, folder):
            path = folder / "out"
            write(path)
            path.chmod(0o444)
            before = path.stat()
            self.assert_refused(write(path), b"it is write-protected")
            self.assertEqual(path.stat().st_ino, before.st_ino)
            self.assertEqual(path.stat().st_mtime_ns, before.st_mtime_ns)

        self.capture.chmod(0o444)
        self.table.chmod(0o444)
        self.for_each_writer(check)

    def test_no_command_writes_over_its_input(self):
        exported = self.root / "source.jsonl"
        self.export("jsonl", exported)
        foreign = self.root / "foreign.tide"
        shutil.copy(self.table, foreign)
        for source, before, after in [
            (exported, ["export", exported, "--format", "jsonl"], []),
            (foreign, ["import", foreign], []),
            (self.capture, ["run"], ["--", COMMAND, "report", self.capture]),
        ]:
            contents = source.read_bytes()
            soft, hard = source.with_stem("soft"), source.with_stem("hard")
            soft.symlink_to(source)
            os.link(source, hard)
            for name in [source, soft, hard, self.spare / ".." / source.name]:
                self.assert_refused(self.call(COMMAND, *before, "-o", name, *after), b"being read")
            self.assertEqual(source.read_bytes(), contents)
            soft.unlink()
            hard.unlink()
        with self.capture.open("ab") as appended:
            for name in ["-", "/dev/stdout"]:
                self.assert_refused(self.export("jsonl", name, stdout=appended), b"being read")

    def test_the_users_files_beside_a_capture_stay(self):
        beside = [self.root / f"source.tide.{end}" for end in ["old", "old.2", "old.3", "next"]]
        whole = self.capture.read_bytes()
        busy = [SCENARIO, "inRounds", "20000"]
        keeping = [COMMAND, "run", "--keep", "1M", "-o", self.capture, "--"]
        for earlier, mine in [(whole, NOTES), (whole, whole), (whole[:-9], whole[:-9])]:
            self.capture.write_bytes(earlier)
            for path in beside:
                path.write_bytes(mine)
            result = self.call(*keeping, *busy, stdin=None, input=b"\n" * 100)
            self.assertIn(b"with only the newest detail", result.stderr)
            self.assertEqual(mode_of(self.capture), 0o600)
            self.assertEqual([path.read_bytes() for path in beside], [mine] * 4)
            self.assertEqual({*self.root.glob("*.tide.*"), *self.root.glob(".*")}, set(beside))

    def test_whole_captures_outlast_crashes_which_leave_few_files(self):
        crashing = [sys.executable, "-c", KILLED_APP, BUILD / "lib/libtidemark.so"]
        for way in ["variable", "function"]:
            path = Path(tempfile.mkdtemp(dir=self.root)) / "a.tide"
            variables = {"TIDEMARK_OUTPUT": str(path)} if way == "variable" else {}
            wholes = []
            for _ in range(3):
                self.linked(path)
                wholes.append(path.read_bytes())
                for _ in range(3):
                    result = self.call(
                        *crashing, *([] if variables else [path]), variables=variables
                    )
                    self.assertEqual(result.returncode, -9)
                    # The lock is free once the collector has closed the capture.
                    self.call("flock", path, "true")
            kept = sorted(path.parent.glob("a.tide.*"))
            self.assertEqual([file.suffix for file in kept], [".old", ".2", ".3", ".4"])
            self.assertEqual([kept[index].read_bytes() for index in [0, 2, 3]], wholes)

    def test_a_second_run_saves_beside_a_capture_that_is_being_recorded(self):
        path = self.spare / "c.tide"
        self.start(COMMAND, "run", "-o", path, "--", "sh", "-c", "echo; read x").stdout.readline()
        result = self.call(COMMAND, "run", "-o", path, "--", "true")
        (second,) = self.spare.glob("c.*.tide")
        self.assertIn(str(second).encode(), result.stderr)
        self.assert_refused(self.call(COMMAND, "import", self.table, "-o", path), b"is writing it")

    def test_a_file_that_appears_during_an_import_stays(self):
        with self.table.open("a") as rows:
            rows.writelines(f"{time},alloc,8,a\n" for time in range(2, 1_000_000))
        target = self.spare / "out"
        importing = self.start(COMMAND, "import", self.table, "-o", target)
        while importing.poll() is None and not (drafts := list(self.spare.iterdir())):
            pass
        self.assertEqual(mode_of(drafts[0]), 0o600)
        with target.open("xb") as notes:
            notes.write(NOTES)
        self.assertIn("it exists, and is no capture", importing.communicate()[1])
        self.assertEqual(target.read_bytes(), NOTES)
        self.assertEqual(os.listdir(self.spare), ["out"])


@unittest.skipUnless(os.uname().machine == "x86_64", "the filter has that machine's numbers")
class Filters(Writers):
    def write_with_filter_against(self, call):
        """The app is killed if it makes the system call of that number."""
        program = f"""#include <linux/filter.h>
            #include <linux/seccomp.h>
            #include <sys/prctl.h>
            #include <tidemark/query.h>
            int main(int count, char** words) {{
                struct sock_filter steps[] = {{
                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                    BPF_JUMP(BPF_JMP | BPF_JEQ, {call}, 0, 1),
                    BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
                    BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)}};
                struct sock_fprog filter = {{4, steps}};
                prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
                if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 99;
                return tidemark_write_zones_csv(words[1]);
            }}"""
        app, lib = self.root / "app", BUILD / "lib"
        flags = ["-DTIDEMARK_ENABLE", f"-I{INCLUDE}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltidemark"]
        subprocess.run(["gcc", "-xc", "-", "-o", app, *flags], input=program.encode(), check=True)
        return self.call(app, self.root / "out.csv")

    def test_a_table_is_written_only_if_the_apps_filter_allows_it(self):
        flock, reboot = 73, 169
        self.assertEqual(self.write_with_filter_against(reboot).returncode, 0)
        self.assertEqual(self.write_with_filter_against(flock).returncode, errno.EPERM)


class Modes(Writers):
    def test_an_empty_file_that_all_may_read_is_closed_to_them(self):
        os.umask(0)

        def check(write, start, folder):
            (folder / "out").touch(0o666)
            self.assert_written(write(folder / "out"), folder / "out", start)

        self.for_each_writer(check)

    def test_the_captures_of_ranks_are_private(self):
        os.umask(0)
        script = f"RANK=0 {HELLO}; true"
        self.call(COMMAND, "run", "-o", self.spare / "a.tide", "--", "sh", "-c", script)
        self.assertEqual([mode_of(path) for path in self.spare.iterdir()], [0o600, 0o600])

    def test_an_export_gets_its_captures_mode_and_can_be_made_again(self):
        made = self.root / "made"
        made.mkdir()
        for umask, mode, expected in [
            (0o077, 0o644, 0o644),
            (0o077, 0o640, 0o640),
            (0o022, 0o444, 0o644),
            (0o022, 0o400, 0o600),
            (0o022, 0o777, 0o644),
            (0o002, 0o666, 0o664),
        ]:
            os.umask(umask)
            self.capture.chmod(mode)
            for form in FORMATS:
                self.assertEqual(self.export(form, made / form).returncode, 0)
            if VIEWER.exists():
                self.call(VIEWER, self.capture, "--screenshot", made / "picture.png")
            self.assertEqual({mode_of(path) for path in made.iterdir()}, {expected})

    def test_an_import_is_private_whatever_its_source_is(self):
        path = self.root / "imported.tide"
        for mode in [0o666, 0o444, 0o400]:
            self.table.chmod(mode)
            self.assert_written(self.call(COMMAND, "import", self.table, "-o", path), path, b"TIDE")

    def test_the_umask_does_not_write_protect_a_capture(self):
        path = self.root / "out.tide"
        result = self.call(COMMAND, "run", "-o", path, "--", "true", umask=0o277)
        self.assert_written(result, path, b"TIDEMARK")


class Streams(Writers):
    def test_exports_go_to_pipes_and_devices(self):
        expected = self.export("jsonl", "-").stdout
        self.assertTrue(expected.startswith(FORMATS["jsonl"]))
        self.assertEqual(self.export("jsonl", "/dev/stdout").stdout, expected)
        self.assertEqual(self.export("jsonl", "/dev/null").returncode, 0)
        self.assert_refused(self.export("jsonl", "/dev/full"), b"No space left")
        self.assert_refused(self.export("sqlite", "/dev/stdout"), b"needs a file")
        pipe = self.root / "pipe"
        os.mkfifo(pipe)
        reader = self.start("cat", pipe)
        self.assertEqual(self.export("jsonl", pipe).returncode, 0)
        self.assertEqual(reader.communicate()[0].encode(), expected)
        self.assertTrue(pipe.is_fifo())

    def test_a_log_on_standard_output_is_added_to(self):
        log = self.root / "log"
        log.write_bytes(NOTES)
        with log.open("ab") as appended:
            self.assertEqual(self.export("zones-csv", "/dev/stdout", stdout=appended).returncode, 0)
            self.in_app("tidemark_write_zones_csv", "/dev/stdout", stdout=appended)
        self.assertTrue(log.read_bytes().startswith(NOTES))
        self.assertEqual(log.read_bytes().count(FORMATS["zones-csv"]), 2)
        self.assertEqual(mode_of(log), 0o644)

    def test_a_capture_goes_to_a_file_on_standard_output(self):
        path = self.root / "out"
        for write in [
            lambda out: self.call(HELLO, variables={"TIDEMARK_OUTPUT": "/dev/stdout"}, stdout=out),
            lambda out: self.in_app("tidemark_start_capture", "/dev/stdout", stdout=out),
        ]:
            with path.open("wb") as out:
                result = write(out)
            self.assert_written(result, path, b"TIDEMARK")
            self.assertEqual(result.stderr, b"")

    def test_captures_and_pictures_go_to_a_pipe(self):
        self.call(COMMAND, "import", self.table, "-o", self.root / "file.tide")
        piped = self.call(COMMAND, "import", self.table, "-o", "/dev/stdout").stdout
        (self.root / "piped.tide").write_bytes(piped)
        reports = [self.call(COMMAND, "report", self.root / f"{n}.tide") for n in ["file", "piped"]]
        self.assertEqual((reports[1].returncode, reports[1].stdout), (0, reports[0].stdout))
        self.assertEqual(self.linked("/dev/null").stderr, b"")
        if VIEWER.exists():
            picture = self.call(VIEWER, self.capture, "--screenshot", "/dev/stdout").stdout
            self.assertTrue(picture.startswith(b"\x89PNG"))


@unittest.skipUnless(os.geteuid() == 0, "only root can make another user's files")
class OtherUsers(Writers):
    def test_what_they_put_in_a_shared_folder_is_not_used(self):
        def check(write, _, folder):
            folder.chmod(0o1777)
            private = folder / "private"
            private.mkdir(0o700)
            shutil.copy(self.capture, private / "ours.tide")
            (folder / "link.tide").symlink_to(private / "ours.tide")
            (folder / "dangling.tide").symlink_to(private / "new.tide")
            (folder / "way").symlink_to(private)
            (folder / "empty.tide").touch(0o666)
            os.mkfifo(folder / "pipe.tide")
            names = ["link.tide", "dangling.tide", "way", "empty.tide", "pipe.tide"]
            for name in names:
                os.lchown(folder / name, STRANGER, STRANGER)
            for name in names:
                path = folder / ("way/new.tide" if name == "way" else name)
                self.assert_refused(write(path), b"" if path.is_fifo() else b"another user")
            self.assertEqual(os.listdir(private), ["ours.tide"])
            self.assertEqual((private / "ours.tide").read_bytes(), self.capture.read_bytes())
            self.assertEqual((folder / "empty.tide").read_bytes(), b"")

        self.for_each_writer(check)

    def test_their_file_in_our_folder_gives_way_to_one_of_ours(self):
        def check(write, start, folder):
            path = folder / "out.tide"
            path.touch(0o666)
            os.chown(path, STRANGER, STRANGER)
            with path.open("rb") as theirs:
                self.assert_written(write(path), path, start)
                self.assertEqual(theirs.read(), b"")

        self.for_each_writer(check)

    def test_an_export_is_not_opened_to_another_group(self):
        os.chown(self.capture, STRANGER, STRANGER + 1)
        self.capture.chmod(0o640)
        self.export("jsonl", self.root / "out")
        self.assertEqual((self.root / "out").stat().st_gid, STRANGER + 1)

        self.root.chmod(0o777)
        command = shutil.copy(COMMAND, self.root)
        exporting = [command, "export", self.capture, "--format", "jsonl", "-o", self.root / "own"]
        result = self.call(*exporting, user=STRANGER, group=STRANGER, extra_groups=[])
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(mode_of(self.root / "own"), 0o600)

    def test_they_are_told_why_they_cannot_open_our_capture(self):
        self.root.chmod(0o755)
        command = shutil.copy(COMMAND, self.root)
        result = self.call(command, "report", self.capture, user=STRANGER, extra_groups=[])
        self.assert_refused(result, b"for their owner alone. The owner can share it with chmod")

    def test_symbolize_does_not_follow_their_link(self):
        self.spare.chmod(0o1777)
        (self.spare / "link.tide").symlink_to(self.capture)
        os.lchown(self.spare / "link.tide", STRANGER, STRANGER)
        self.assert_refused(self.call(COMMAND, "symbolize", self.spare / "link.tide"), b"another")


def can_mount():
    return subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode == 0


@unittest.skipUnless(can_mount(), "mounting needs privileges")
class Mounts(Writers):
    def with_mount(self, source, target, *command, **options):
        script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
        return self.call(
            "unshare", "-m", "sh", "-c", script, "-", source, target, *command, **options
        )

    @unittest.skipUnless(os.geteuid() == 0, "only root can become another user")
    def test_the_manuals_container_recipe(self):
        """As with docker's --user and -v: a user with no account, and a mounted folder."""
        self.root.chmod(0o755)
        mine, data, tools = self.root / "mine", self.root / "data", self.root / "tools"
        for folder in [mine, data, tools / "bin"]:
            folder.mkdir(parents=True)
        os.chown(mine, STRANGER, STRANGER)
        command = shutil.copy(COMMAND, tools / "bin")
        (preload,) = BUILD.glob("lib*/**/libtidemark-preload.so")
        shutil.copytree(preload.parent, tools / preload.parent.relative_to(BUILD))
        as_user = ["setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}", "--clear-groups"]
        variables = {"HOME": "/", "TIDEMARK_RUNTIME_DIR": str(data / "apps")}
        for _ in ["the first run", "one that replaces its capture"]:
            running = [command, "run", "-o", data / "run.tide", "--", "true"]
            result = self.with_mount(mine, data, *as_user, *running, variables=variables)
            self.assertIn(b"saved", result.stderr)
        self.assertEqual(self.call(*as_user, command, "report", mine / "run.tide").returncode, 0)
        self.assertEqual(mode_of(mine / "run.tide"), 0o600)

    def test_a_file_that_is_mounted_into_a_container(self):
        outside, inside = self.root / "outside.tide", self.root / "inside.tide"
        outside.touch()
        inside.touch()
        running = [COMMAND, "run", "-o", inside, "--", "true"]
        self.assert_written(self.with_mount(outside, inside, *running), outside, b"TIDEMARK")
        first = outside.read_bytes()
        self.assert_refused(self.with_mount(outside, inside, *running), b"cannot be renamed")
        self.assertEqual(outside.read_bytes(), first)
        app = self.with_mount(outside, inside, HELLO, variables={"TIDEMARK_OUTPUT": str(inside)})
        self.assert_written(app, outside, b"TIDEMARK")
        self.assertNotEqual(outside.read_bytes(), first)
