"""The rule in docs/files.md, tried on every writer."""

import errno
import gzip
import os
import shutil
import sqlite3
import subprocess
import unittest
from contextlib import closing
from pathlib import Path

from writers import BUILD, COMMAND, FORMATS, HELLO, NOTES, SCENARIO, VIEWER, Writers, mode_of

INCLUDE = Path(__file__).resolve().parents[2] / "client/include"
STRANGER = 54321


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

    def test_an_export_replaces_exports_of_any_format_and_nothing_that_resembles_one(self):
        for form in FORMATS:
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
            before = (self.root / name).read_bytes()
            self.assert_refused(self.export(form, self.root / name), b"is no export")
            self.assertEqual((self.root / name).read_bytes(), before)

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
        for path in beside:
            path.write_bytes(NOTES)
        busy = [SCENARIO, "inRounds", "20000"]
        keeping = [COMMAND, "run", "--keep", "1M", "-o", self.capture, "--"]
        result = self.call(*keeping, *busy, stdin=None, input=b"\n" * 100)
        self.assertIn(b"with only the newest detail", result.stderr)
        self.assertEqual(mode_of(self.capture), 0o600)
        self.assertEqual([path.read_bytes() for path in beside], [NOTES] * 4)
        self.assertEqual(set(self.root.glob("*.tide.*")) | set(self.root.glob(".*")), set(beside))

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

    def test_the_captures_of_children_are_private(self):
        os.umask(0)
        self.call(COMMAND, "run", "-o", self.spare / "a.tide", "--", "sh", "-c", f"{HELLO}; true")
        self.assertEqual([mode_of(path) for path in self.spare.iterdir()], [0o600, 0o600])

    def test_what_is_made_from_a_file_gets_its_mode(self):
        os.umask(0o077)
        made = self.root / "made"
        made.mkdir()
        for mode in [0o644, 0o640, 0o400, 0o400]:
            self.capture.chmod(mode)
            self.table.chmod(mode)
            for form in FORMATS:
                self.assertEqual(self.export(form, made / form).returncode, 0)
            self.call(COMMAND, "import", self.table, "-o", made / "imported.tide")
            if VIEWER.exists():
                self.call(VIEWER, self.capture, "--screenshot", made / "picture.png")
            self.assertEqual({mode_of(path) for path in made.iterdir()}, {mode})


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
