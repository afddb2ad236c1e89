"""Long trials of the real programs, on loopback. Give the folder that holds them.

endurance.py build/bin interrupt [--rounds 100]   kills, stops and cuts off the viewer
endurance.py build/bin soak [--minutes 30]        samples resident sizes
"""

import argparse
import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

# About 10,000 allocations a second, with a live set that stays the same.
JSON_SERVICE = """
import json, time
cache = {}
for request in range(10**12):
    rows = [{"id": n, "name": f"item {request} {n}"} for n in range(10)]
    cache[request % 500] = json.loads(json.dumps(rows))
    time.sleep(0.02)
"""


def eventually(what, find):
    limit = time.monotonic() + 120
    while not (found := find()):
        if time.monotonic() > limit:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.01)
    return found


class Stage:
    """Starts programs with a scratch folder for their home, and ends them."""

    def __init__(self, binaries, stack):
        self.binaries = binaries
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("TIDEMARK_")} | {
            "TIDEMARK_LISTEN": "127.0.0.1:0",
            "TIDEMARK_TOKEN": "secret",
            "TIDEMARK_RUNTIME_DIR": str(self.folder / "apps"),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
            "XDG_CONFIG_HOME": str(self.folder / "config"),
            "XDG_RUNTIME_DIR": str(self.folder),
            "QT_QPA_PLATFORM": "offscreen",
        }

    def start(self, name, *arguments, **variables):
        process = subprocess.Popen(
            [self.binaries / name, *map(str, arguments)],
            env=self.variables | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.send_signal, signal.SIGCONT)
        self.stack.callback(process.terminate)
        return process

    def ask(self, *arguments):
        return json.loads(self.start("tidemark", *arguments, "--json").communicate()[0])

    def app_named(self, name):
        def find():
            return [app for app in self.ask("list") if app["name"].startswith(name)]

        return eventually(name, find)[0]


class Tunnel:
    """Forwards a port as SSH does, and can drop its connections."""

    def __init__(self, address):
        self.target = ("127.0.0.1", int(address.rpartition(":")[2]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = []
        self.connections = 0  # that the app has answered
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            near = self.listener.accept()[0]
            try:
                far = socket.create_connection(self.target)
            except OSError:
                near.close()
                continue
            self.sockets += [near, far]
            for ends in (near, far, False), (far, near, True):
                threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink, counts):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
                self.connections += counts
                counts = False
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        ends, self.sockets = self.sockets, []
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def await_connection(self, cause):
        before = self.connections
        result = cause()
        eventually("a connection", lambda: self.connections > before)
        return result


def play(app, rounds=1):
    """Returns what the scenario `inRounds` prints."""
    app.stdin.write("\n" * rounds)
    app.stdin.flush()
    return "".join(app.stdout.readline() for _ in range(3 * rounds))


def interrupt(stage, rounds):
    scenario = ("tidemark-scenario", "inRounds", 10_000)
    app = stage.start(*scenario, TIDEMARK_OUTPUT=str(stage.folder / "app.tide"))
    tunnel = Tunnel(stage.app_named("tidemark-scen")["address"])
    spools = stage.folder / "cache/tidemark"

    def view():
        return stage.start("tidemark-viewer", tunnel.address)

    def spooled():
        return [spool for spool in spools.glob("*") if spool.stat().st_size > 0]

    viewer = tunnel.await_connection(view)
    output = ""
    for turn in range(1, rounds + 1):
        output += play(app)
        eventually("a spool", spooled)
        viewer.kill()
        viewer.wait()
        spooled()[0].unlink()
        viewer = tunnel.await_connection(view)
        eventually("a spool", spooled)
        viewer.send_signal(signal.SIGSTOP)
        output += play(app, 500 if turn % 50 == 0 else 1)  # more than the app keeps for it
        viewer.send_signal(signal.SIGCONT)
        output += play(app)
        tunnel.await_connection(tunnel.cut)
    steps = output.count("round=")
    (spool,) = spooled()
    eventually("the viewer", lambda: stage.ask("report", spool)["events"]["steps"] == steps)
    output += app.communicate()[0]
    eventually("the end", lambda: stage.ask("report", spool)["ended"])

    alone = stage.start(*scenario, TIDEMARK_LISTEN="off").communicate("\n" * steps)[0]
    assert (app.returncode, output) == (0, alone), "the app's output has changed"
    seen, whole = stage.ask("report", spool), stage.ask("report", stage.folder / "app.tide")
    assert whole["complete"]
    for answer in "total", "pools", "peak_holders", "leaks", "zones":
        assert seen[answer] == whole[answer], f"the viewer's {answer} differ"
    assert seen["total"]["live_bytes"] == int(re.findall(r"live_bytes=(\d+)", alone)[-1]) + 12345
    print(
        f"killed, stopped and cut off {rounds} times each, over {whole['events']['in_detail']:,} "
        f"events: the same output and the same answers; gaps at the end: {len(seen['gaps'])}"
    )


def resident_mib(pid, kinds="Anon|Shmem"):
    """Pages of files are left out unless asked for: the system takes them back at will."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(rf"Rss(?:{kinds}):\s*(\d+)", status))) / 1024


def soak(stage, minutes):
    kept = stage.folder / "kept.tide"
    service = ("--", sys.executable, "-c", JSON_SERVICE)
    run = stage.start(
        "tidemark", "run", "-o", kept, "--keep", "8M", *service, PYTHONMALLOC="malloc"
    )
    python = stage.app_named("python")
    linked = stage.start("tidemark-scenario", "inRounds", 5_000)
    address = stage.app_named("tidemark-scen")["address"]
    pids = {
        "python": python["pid"],
        "run": run.pid,
        "viewer": stage.start("tidemark-viewer", python["address"]).pid,
        "linked app": linked.pid,
        "relay": stage.start("tidemark", "record", address, "--listen", ":0").pid,
    }
    columns = [*pids, "viewer files", "kept file"]
    print("minute" + "".join(f"{name:>14}" for name in columns) + "   (MiB)")
    start = time.monotonic()
    for minute in range(1, minutes + 1):
        while time.monotonic() < start + 60 * minute:
            play(linked)
            time.sleep(0.25)
        sizes = [resident_mib(pid) for pid in pids.values()]
        sizes += [resident_mib(pids["viewer"], "File"), kept.stat().st_size / 2**20]
        print(f"{minute:6}" + "".join(f"{size:14.1f}" for size in sizes), flush=True)
    print(f"python made {stage.ask('report', kept)['total']['allocations']:,} allocations")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("trial", choices=["interrupt", "soak"])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--minutes", type=int, default=30)
    arguments = parser.parse_args()
    with contextlib.ExitStack() as stack:
        stage = Stage(arguments.binaries.resolve(), stack)
        if arguments.trial == "soak":
            soak(stage, arguments.minutes)
        else:
            interrupt(stage, arguments.rounds)


if __name__ == "__main__":
    main()
