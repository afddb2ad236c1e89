"""Runs programs of several processes: a test suite, a build, daemons and a database."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from drivers import children_of, wait_until
from trial import (
    BUILD,
    PROGRAMS,
    ROUNDS,
    TIMEOUT_SECONDS,
    TOOLS,
    Bench,
    Row,
    Running,
    Trial,
    Workload,
)

DAEMON_RUNS = ROUNDS // 10
PSS_TOLERANCE = 0.05
LOST_BYTES = 19 << 20
POSTGRES_CLIENTS = 6
# Tidemark measures a job's resident memory at least this often.
PLATEAU_SECONDS = 1.5
TEST_SUITE = f"""
echo '#include <stdlib.h>
void *volatile kept;
int main(void) {{
    for (int round = 0; round < 19; ++round) {{
        kept = malloc({LOST_BYTES // 19});
        if (!LEAKS) free(kept);
    }}
    kept = 0;
}}' >test.c
cc -g -DLEAKS=0 test.c -o parser_test && cp parser_test writer_test
cc -g -DLEAKS=$LEAKS test.c -o cache_test
for name in parser cache writer; do
    echo "add_test($name ./${{name}}_test)"
done >CTestTestfile.cmake
"""
BUILD_TREE = """
for name in a b c d; do echo "#include <regex>
bool $name(const char* text) {
    return std::regex_match(text, std::regex(\\"$name+\\")); }" >$name.cpp; done
echo 'all: a.o b.o c.o d.o' >Makefile
"""


def report_on(bench: Bench) -> Any:
    return json.loads(bench.read_capture("report", "--json"))


def is_one_file(bench: Bench) -> bool:
    return [path.name for path in bench.folder.rglob("*.tide*")] == ["run.tide"]


def gate_test_suite(bench: Bench) -> Row:
    def check(leaks: int) -> tuple[int, Any]:
        workload = Workload("ctest -j2", TEST_SUITE, environment={"LEAKS": str(leaks)})
        bench.run("tidemark", bench.recorder(), workload)
        command = [str(bench.tidemark), "check", str(bench.folder / "run.tide"), "--json"]
        gate = subprocess.run(command, capture_output=True, text=True)
        return gate.returncode, json.loads(gate.stdout)["job"]

    clean_status, _ = check(leaks=0)
    status, job = check(leaks=1)
    checks = {
        "fails": status == 1,
        "names the test": [process["name"] for process in job["failed"]] == ["cache_test"],
        "passes once fixed": clean_status == 0,
        "same bytes": job["leaked"]["bytes"] == LOST_BYTES,
    }
    return Row(job["leaked"]["bytes"], LOST_BYTES, checks)


def record_build(bench: Bench) -> Row:
    bench.run("tidemark", bench.recorder(), Workload("make -j2", BUILD_TREE))
    compilers = [one for one in report_on(bench)["processes"] if one["name"] == "cc1plus"]
    sources = len(list(bench.folder.glob("work/*.o")))
    checks = {
        "one file": is_one_file(bench),
        "each ended with 0": [one["exit_status"] for one in compilers] == [0] * sources,
        "cc1plus comes first": "==> cc1plus" in bench.read_capture("report"),
    }
    return Row(len(compilers), sources, checks)


@dataclass(frozen=True)
class Daemon:
    prepare: str
    start: str
    work: str
    stop: str


REDIS = Daemon(
    prepare="ln -s /usr/bin/redis-check-rdb redis-server",
    start="./redis-server --daemonize yes --port 0 --unixsocket redis.sock --pidfile pid --save ''",
    work="redis-cli -s redis.sock set key value",
    stop="redis-cli -s redis.sock shutdown",
)
NGINX = Daemon(
    prepare=f"grep -vE '^(daemon|master_process)' {PROGRAMS}/nginx.conf | sed s/nginx.pid/pid/"
    " >nginx.conf",
    start=f"{TOOLS}/nginx -p . -e errors.log -c nginx.conf",
    work="curl --silent --unix-socket nginx.sock http://localhost/nginx.conf",
    stop="kill -QUIT $(cat pid)",
)


def is_recorded_to_its_end(daemon: Daemon, bench: Bench) -> bool:
    """The daemon does its work only after `tidemark run` has returned."""

    def call(script: str) -> bool:
        shell = ["bash", "-c", script]
        return subprocess.run(shell, cwd=bench.folder / "work", capture_output=True).returncode == 0

    bench.run("tidemark", bench.recorder(), Workload(daemon.start, daemon.prepare))
    deadline = time.monotonic() + TIMEOUT_SECONDS
    try:
        while not call(f"test -s pid && {daemon.work}") and time.monotonic() < deadline:
            time.sleep(0.01)
        pid = int((bench.folder / "work/pid").read_text())
    finally:
        stopped_at = time.time_ns()
        call(daemon.stop)
    while (report := report_on(bench))["job"]["recording"] and time.monotonic() < deadline:
        time.sleep(0.05)
    return report["job"]["complete"] and any(
        one["process"]["pid"] == pid
        and one["exit_status"] == 0
        and one["process"]["start_unix_ns"] + one["duration_ns"] > stopped_at
        for one in report["processes"]
    )


def record_daemon(daemon: Daemon, bench: Bench) -> Row:
    whole = sum(is_recorded_to_its_end(daemon, bench) for _ in range(DAEMON_RUNS))
    checks = {"each to its end": whole == DAEMON_RUNS, "one file": is_one_file(bench)}
    return Row(whole, DAEMON_RUNS, checks)


def summed_pss(pid: int) -> int:
    """Adds up a tree of processes, less Tidemark's processes, its library and its buffers."""
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError):
        total += sum(map(summed_pss, children_of(pid)))
        if Path(f"/proc/{pid}/exe").resolve().name == "tidemark":
            return total
        areas = re.findall(
            r"^[0-9a-f]+-.*?([^/\n]*)\n(?:.*\n)*?Pss: *(\d+)",
            Path(f"/proc/{pid}/smaps").read_text(),
            re.M,
        )
        total += sum(int(size) << 10 for name, size in areas if "tidemark" not in name)
    return total


def compare_with_pss(
    bench: Bench, workload: Callable[[Callable[[Running], None]], Workload]
) -> Row:
    """The workload calls its argument while the job holds the most."""
    sums: list[int] = []

    def measure(running: Running) -> None:
        time.sleep(PLATEAU_SECONDS)
        sums.append(summed_pss(running.launcher.pid))

    bench.run("tidemark", bench.recorder(), workload(measure))
    job = report_on(bench)["job"]
    error = job["resident_peak_bytes"] / sums[0] - 1
    checks = {
        f"{error:+.1%} in {job['process_count']} processes": abs(error) <= PSS_TOLERANCE,
        "one file": is_one_file(bench),
        "complete": job["complete"],
    }
    return Row(job["resident_peak_bytes"], sums[0], checks)


def record_postgres(bench: Bench) -> Row:
    # Postgres refuses to run as root, and another user may be unable to write below the build.
    data = Path(tempfile.mkdtemp())
    as_user = ""
    if os.geteuid() == 0:
        shutil.chown(data, "nobody")
        as_user = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
    psql = [f"{TOOLS}/psql", "-h", str(data), "-U", "trial", "-Atq", "postgres"]
    fill = "CREATE TABLE numbers AS SELECT n, md5(n::text) FROM generate_series(1, 1000000) n"
    hold = "SET temp_buffers = '64MB'; CREATE TEMP TABLE mine AS TABLE numbers LIMIT 400000;"

    def drive(measure: Callable[[Running], None], running: Running) -> None:
        wait_until(
            running,
            "listen",
            lambda: not subprocess.call([*psql, "-c", ""], stderr=subprocess.DEVNULL),
        )
        subprocess.run([*psql, "-c", fill], check=True)
        with ExitStack() as clients:
            for _ in range(POSTGRES_CLIENTS):
                pipe = subprocess.PIPE
                client = clients.enter_context(subprocess.Popen(psql, stdin=pipe, stdout=pipe))
                assert client.stdin and client.stdout
                os.write(client.stdin.fileno(), f"{hold} SELECT count(*) FROM numbers;\n".encode())
                client.stdout.readline()
            measure(running)

    try:
        return compare_with_pss(
            bench,
            lambda measure: Workload(
                f"{as_user} {TOOLS}/postgres -D {data} -k {data} -h ''"
                " -c max_parallel_workers_per_gather=0",
                prepare=f"{as_user} {TOOLS}/initdb --no-sync -U trial {data}",
                drive=partial(drive, measure),
            ),
        )
    finally:
        shutil.rmtree(data)


def record_loader(bench: Bench) -> Row:
    def drive(measure: Callable[[Running], None], running: Running) -> None:
        wait_until(running, "load its data", (running.folder / "loaded").exists)
        measure(running)

    command = f"{BUILD}/pytorch/bin/python {PROGRAMS}/loader.py"
    return compare_with_pss(bench, lambda measure: Workload(command, drive=partial(drive, measure)))


TRIALS = [
    Trial("job-ctest", "lost bytes", "its source", gate_test_suite),
    Trial("job-make", "compilers", "its objects", record_build),
    Trial("job-redis", "whole runs", "its pid file", partial(record_daemon, REDIS)),
    Trial("job-nginx", "whole runs", "its pid file", partial(record_daemon, NGINX)),
    Trial("job-postgres", "resident peak", "summed PSS", record_postgres),
    Trial("job-loader", "resident peak", "summed PSS", record_loader),
]
