// Programs that ask for their own figures, and print them.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <cinttypes>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>
#include <tidemark/query.hpp>
#include <vector>

#include "scenario.hpp"

namespace {

void take(std::uint64_t slot, std::uint64_t size, const char* label = "") {
    TIDEMARK_ALLOC_LABELED("own", kHeap + slot * 4096, size, label);
}
void give(std::uint64_t slot) { TIDEMARK_FREE_IN("own", kHeap + slot * 4096); }

void printTotals(const char* pool) {
    const tidemark_totals totals = tidemark::totals(pool).value();
    std::printf("live %" PRIu64 " in %" PRIu64 ", peak %" PRIu64 ", %" PRIu64 " of %" PRIu64
                ", freed %" PRIu64 " of %" PRIu64 ", ratio %.2f, leaking %.2f\n",
                totals.live_bytes, totals.live_blocks, totals.peak_bytes, totals.allocations,
                totals.allocated_bytes, totals.frees, totals.freed_bytes,
                totals.frees_per_allocation, totals.leak_rate);
}

void printEvents(std::size_t last = SIZE_MAX) {
    for (const tidemark_event& event : tidemark::events(last, "own"))
        std::printf("#%" PRIu64 " %c%" PRIu64 " %s = %" PRIu64 "; ", event.sequence,
                    event.is_free ? '-' : '+', event.size, event.label, event.pool_bytes_after);
    std::printf("\n");
}

// Beside TIDEMARK_OUTPUT.
std::string fileNamed(const char* suffix) {
    return std::getenv("TIDEMARK_OUTPUT") + std::string(suffix);
}

SCENARIO(askTotals) {
    printTotals("own");
    take(0, 100);
    take(1, 200);
    give(0);
    printTotals("own");
    tidemark_reset();
    printTotals("own");
    give(1);
    tidemark_reset();
    take(0, 500);
    take(1, 300);
    give(0);
    printTotals("own");
}

SCENARIO(askWindow) {
    std::printf("%d\n", tidemark_set_window(SIZE_MAX) == EINVAL);
    tidemark_set_window(3);
    tidemark_reset();
    for (std::uint64_t slot = 0; slot < 4; ++slot) take(slot, 10 + slot, "made");
    give(0);
    TIDEMARK_FREE_LABELED("own", kHeap + 4096, "evicted");
    printEvents();
    printEvents(1);
    tidemark_set_window(2);
    tidemark_set_window(100);
    give(2);
    printEvents();
    tidemark_set_window(0);
    give(3);
    printEvents();
}

SCENARIO(askBlocks) {
    TIDEMARK_OWNER("cache");
    for (std::uint64_t slot = 0; slot < number; ++slot) take(slot, slot, slot % 2 ? "odd" : "even");
    const std::int64_t before = TIDEMARK_NOW();
    take(number, 7, "brief");
    usleep(2000);
    give(number);
    const std::int64_t span = TIDEMARK_NOW() - before;

    std::uint64_t right = 0;
    const tidemark::Rows<tidemark_block> live = tidemark::liveBlocks("own");
    for (std::uint64_t slot = 0; slot < live.size(); ++slot)
        right += live[slot].size == slot && live[slot].address == kHeap + slot * 4096 &&
                 live[slot].label == std::string_view(slot % 2 ? "odd" : "even") &&
                 live[slot].owner == std::string_view("cache") &&
                 live[slot].lifetime_ns >= 1'900'000;
    tell("live", live.size());
    tell("right", right);
    const tidemark::Rows<tidemark_block> freed = tidemark::freedBlocks("own");
    tell("freed", freed.size());
    tell("lifetimeFits",
         freed[0].lifetime_ns >= 1'900'000 && freed[0].lifetime_ns <= span + 100'000);
    tell("meanIsIt", tidemark::totals("own")->mean_lifetime_ns == freed[0].lifetime_ns);
    for (const tidemark_pool_totals& pool : tidemark::pools())
        tell(pool.pool, pool.totals.live_blocks);
}

SCENARIO(askZones) {
    TIDEMARK_ZONE_DURATION("forgotten", 5);
    tidemark_reset();
    {
        TIDEMARK_ZONE(std::string("load ") + "7");
        take(0, 200);
        take(1, 800);
        give(0);
        take(2, 500);
        give(1);
        TIDEMARK_ZONE_METRIC("rows", 4);
        TIDEMARK_ZONE_METRIC("rows", 10);
    }
    for (const std::int64_t milliseconds : {10'000, 20'000, 15'000})
        TIDEMARK_ZONE_DURATION("=given, \"so\"", milliseconds * 1'000'000);
    const tidemark::Rows<tidemark_zone_totals> zones = tidemark::zones();
    std::printf("%zu zones; %s: %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
                zones.size(), zones[0].name, zones[0].count, zones[0].total_ns / 1'000'000'000,
                zones[0].mean_ns / 1'000'000'000, zones[0].min_ns / 1'000'000'000,
                zones[0].max_ns / 1'000'000'000);
    std::printf("%s: %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", zones[1].name,
                zones[1].allocated_bytes, zones[1].freed_bytes, zones[1].peak_bytes);
    for (const tidemark_metric_totals& metric : tidemark::metrics())
        std::printf("%s %s: %" PRIu64 " %g %g %g\n", metric.zone, metric.name, metric.count,
                    metric.sum, metric.min, metric.max);
}

SCENARIO(askCounters) {
    TIDEMARK_COUNTER("hits", 5);
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads)
        thread = std::thread([] {
            for (int hit = 0; hit < 1000; ++hit) TIDEMARK_COUNTER_ADD("hits", 0.5);
        });
    for (std::thread& thread : threads) thread.join();
    std::printf("%g %g %zu", *tidemark::counter("hits"), *tidemark::counter("none"),
                tidemark::counters().size());
    tidemark_reset();
    TIDEMARK_COUNTER_ADD("hits", 2);
    std::printf(" %g\n", tidemark::counters()[0].value);
}

SCENARIO(askFromManyThreads) {
    std::atomic<std::uint64_t> right = 0;
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (std::uint64_t thread = 0; thread < 4; ++thread)
        threads.emplace_back([&right, thread, number] {
            const std::string pool = "pool " + std::to_string(thread);
            for (std::uint64_t block = 1; block <= number; ++block) {
                TIDEMARK_ALLOC_IN(pool, kHeap + (thread << 32) + block * 8, 8);
                right += tidemark::liveBlocks(pool.c_str()).size() == block;
            }
        });
    for (std::thread& thread : threads) thread.join();
    tell("right", right);
}

SCENARIO(pauses) {
    take(0, 100, "freed in the pause");
    take(1, 200, "kept");
    tidemark_pause();
    tell("paused", tidemark_is_paused());
    {
        TIDEMARK_ZONE("unseen");
        take(2, 400);
        take(3, 800);
        TIDEMARK_ALLOC(kHeap, 1);
        TIDEMARK_ALLOC_SIZE("sized", 50);
        give(0);
        give(2);
    }
    tidemark_resume();
    tell("still", tidemark_is_paused());
    give(3);
    TIDEMARK_FREE(kHeap);
    TIDEMARK_FREE_SIZE("sized", 50);
    for (std::uint64_t again = 0; again < number; ++again) give(3);
    printTotals("own");
}

// One thread allocates and another frees, in bursts, while pauses come and go.
SCENARIO(burstsAcrossPauses) {
    constexpr std::uint64_t kAddresses = 512;
    std::atomic<std::uint64_t> allocated = 0;
    std::atomic<std::uint64_t> freed = 0;
    const std::jthread allocating([&] {
        for (std::uint64_t block = 0; block < number; allocated = ++block) {
            while (block - freed == kAddresses) std::this_thread::yield();
            if (block % 1000 == 0) tidemark_resume();
            TIDEMARK_ALLOC(kHeap + block % kAddresses * 16, 16);
            if (block % 1000 == 300) tidemark_pause();
        }
    });
    for (std::uint64_t block = 0; block < number; freed = ++block) {
        while (block == allocated) std::this_thread::yield();
        TIDEMARK_FREE(kHeap + block % kAddresses * 16);
    }
}

// In the midst of a burst of frees, another thread uses the block that is freed next.
SCENARIO(useWithinABurst) {
    for (std::uint64_t block = 0; block < number; ++block) TIDEMARK_ALLOC(kHeap + block * 16, 16);
    tidemark_pause();
    for (std::uint64_t block = 0; block < number; ++block) {
        if (block % 100 == 99)
            std::thread([=] { TIDEMARK_ACCESS("default", kHeap + block * 16); }).join();
        TIDEMARK_FREE(kHeap + block * 16);
    }
}

SCENARIO(ownCapture) {
    take(0, 100, "before");
    tell("stoppedNone", tidemark_stop_capture() == EINVAL);
    tell("noFolder", tidemark_start_capture(fileNamed("-none/x.tide").c_str()) == ENOENT);
    tell("full", tidemark_start_capture("/dev/full") == ENOSPC);
    tell("started", tidemark_start_capture(fileNamed(".part").c_str()) == 0);
    tell("busy", tidemark_start_capture(fileNamed(".other").c_str()) == EBUSY);
    take(1, 200, "during");
    tell("stopped", tidemark_stop_capture() == 0);
    take(2, 400, "after");
}

SCENARIO(flushThenDie) {
    take(0, 100, "flushed");
    tell("error", tidemark_flush());
    std::raise(SIGKILL);
}

SCENARIO(askAStoppedCollector) {
    kill(getppid(), SIGSTOP);
    while (tidemark_flush() == 0) continue;
    std::uint64_t refused = 0;
    for (int question = 0; question < 1000; ++question) refused += tidemark_flush() == ETIMEDOUT;
    kill(getppid(), SIGCONT);
    while (tidemark_flush() != 0) usleep(1000);
    tell("refused", refused);
}

template <class Call>
static int withFilesLimitedTo(rlim_t bytes, Call call) {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit limited{bytes, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limited);
    const int result = call();
    setrlimit(RLIMIT_FSIZE, &before);
    return result;
}

SCENARIO(keepsAnEarlierTable) {
    TIDEMARK_ZONE_DURATION("query", 1000);
    const std::string table = fileNamed(".zones");
    tell("first", tidemark_write_zones_csv(table.c_str()));
    TIDEMARK_ZONE_DURATION("query", 1000);
    tell("second", tidemark_write_zones_csv(table.c_str()));
    std::fflush(stdout);
    tidemark_write_zones_csv("/dev/stdout");
    tell("capture", tidemark_start_capture(table.c_str()));
    TIDEMARK_ZONE_DURATION("query", 1000);
    tell("third", withFilesLimitedTo(4, [&] { return tidemark_write_zones_csv(table.c_str()); }));
}

SCENARIO(writesTables) {
    tidemark_reset();
    take(0, 100, "a, b");
    TIDEMARK_FREE_LABELED("own", kHeap, "=1+1");
    for (const std::int64_t milliseconds : {10, 20, 15})
        TIDEMARK_ZONE_DURATION("query", milliseconds * 1'000'000);
    TIDEMARK_COUNTER("line\nbreak", 3);
    tell("timeline", tidemark_write_timeline_csv(fileNamed(".timeline").c_str()));
    tell("zones", tidemark_write_zones_csv(fileNamed(".zones").c_str()));
    tell("full", tidemark_write_zones_csv("/dev/full") == ENOSPC);
    tidemark_print_summary(stdout);
}

SCENARIO(askInForkedChild) {
    TIDEMARK_POOL("own", TIDEMARK_POOL_DEVICE, 3, nullptr);
    take(0, 100);
    if (const pid_t child = fork()) {
        tell("child", static_cast<std::uint64_t>(child));
        waitpid(child, nullptr, 0);
        return;
    }
    take(1, 30);
    tell("childLive", tidemark::totals("own")->live_bytes);
}

}  // namespace
