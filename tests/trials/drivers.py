"""Gives work to programs that do not end by themselves."""

import re
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from trial import TIMEOUT_SECONDS, Running, TrialError, Workload

POLL_SECONDS = 0.1
IDLE_POLLS = 20


def wait_until(running: Running, what: str, is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not is_done():
        running.require_alive()
        if time.monotonic() > deadline:
            raise TrialError(f"the program did not {what}")
        time.sleep(POLL_SECONDS)


def children_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def has_running_thread(session: int) -> bool:
    """Looks at the program alone: Tidemark's collector wakes up all the time."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            name, fields = stat.read_text().rsplit(")", 1)
            if int(fields.split()[3]) != session or name.endswith("(tidemark"):
                continue
            for thread in stat.parent.glob("task/*/stat"):
                if thread.read_text().rsplit(")", 1)[1].split()[0] != "S":
                    return True
    return False


def wait_until_idle(running: Running) -> None:
    """A window is ready once all of the program's threads keep waiting for events."""
    idle_polls = 0

    def is_idle() -> bool:
        nonlocal idle_polls
        idle_polls = 0 if has_running_thread(running.launcher.pid) else idle_polls + 1
        return idle_polls == IDLE_POLLS

    wait_until(running, "become idle", is_idle)


def redis_workload(drive: Callable[[Running], None]) -> Workload:
    def drive_when_ready(running: Running) -> None:
        wait_until(running, "listen", (running.folder / "redis.sock").exists)
        drive(running)

    # Debian's package redis-server adds only this link, and a system service that we do not want.
    return Workload(
        "./redis-server --port 0 --unixsocket redis.sock --save ''",
        prepare="ln -s /usr/bin/redis-check-rdb redis-server",
        drive=drive_when_ready,
    )


def call_redis(running: Running, tool: str, arguments: str) -> str:
    return subprocess.run(
        [tool, "-s", "redis.sock", *arguments.split()],
        cwd=running.folder,
        check=True,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    ).stdout


def redis_used_memory(running: Running) -> int:
    used = re.search(r"^used_memory:(\d+)", call_redis(running, "redis-cli", "info memory"), re.M)
    if not used:
        raise TrialError("redis did not tell its used_memory")
    return int(used[1])
