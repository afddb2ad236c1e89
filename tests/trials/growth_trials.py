"""Load tests of redis, with the growth that Tidemark finds beside redis's own count."""

import time
from functools import partial

from drivers import call_redis, redis_used_memory, redis_workload
from trial import Bench, Row, Running, Trial

ROUNDS = 40
IDLE_SECONDS = 4
# Redis counts the sizes that jemalloc rounds up to, and the small tables that grow by jumps.
TOLERANCE = 0.1


def run_load_test(key_count: int, bench: Bench) -> Row:
    """Idles, sets random keys out of `key_count`, and idles again."""
    used: list[int] = []

    def drive(running: Running) -> None:
        time.sleep(IDLE_SECONDS)
        for _ in range(ROUNDS):
            used.append(redis_used_memory(running))
            call_redis(running, "redis-benchmark", f"-c 4 -n 2000 -t set -d 1000 -r {key_count}")
            time.sleep(0.1)
        used.append(redis_used_memory(running))
        time.sleep(IDLE_SECONDS)

    report, _ = bench.record(redis_workload(drive))
    growth = [finding for finding in report["findings"] if finding["kind"] == "growth"]
    found = sum(finding["bytes"] for finding in growth)
    gained, gained_late = used[-1] - used[0], used[-1] - used[ROUNDS // 2]
    if gained_late < TOLERANCE * gained:
        return Row(found, 0, {"no growth, as it levels off": not growth})
    is_close = abs(found - gained) <= TOLERANCE * gained
    return Row(found, gained, {f"within {TOLERANCE:.0%}": is_close})


TRIALS = [
    Trial("redis-growing", "growth in bytes", "used_memory", partial(run_load_test, 10**9)),
    Trial("redis-cache", "growth in bytes", "used_memory", partial(run_load_test, 2000)),
]
