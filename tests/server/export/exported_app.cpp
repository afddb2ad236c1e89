// tidemark-exported [BLOCKS]: makes every kind of event, with awkward text.
#include <tidemark/backend.h>
#include <tidemark/tidemark.hpp>

#include <array>
#include <cmath>
#include <cstdlib>

namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kHeap = 0x1000'0000'0000;
constexpr std::uint64_t kDevices = 0x2000'0000'0000;
constexpr std::int64_t kMillisecond = 1'000'000;

// read_exports.py has the same list.
constexpr std::array kLabels{"plain"sv,       "a,b;c"sv,    "say \"hi\""sv,   "two\nlines\r"sv,
                             "<b>bold</b>"sv, "=1+1"sv,     "+1"sv,           "-1"sv,
                             "@cell"sv,       "'=quoted"sv, "bad \xff\xc3"sv, "\\xFF größe"sv};

void makeLabelledBlocks() {
    TIDEMARK_OWNER("=owner");
    for (std::uint64_t index = 0; index < kLabels.size(); ++index) {
        TIDEMARK_ALLOC_LABELED("default", kHeap + (index << 12), 100 + index, kLabels[index]);
        TIDEMARK_ZONE_DURATION(kLabels[index], 1000);
        TIDEMARK_MARK(kLabels[index]);
        TIDEMARK_STEP();
    }
    TIDEMARK_ACCESS("default", kHeap + 1);
    TIDEMARK_SET_OWNER("default", kHeap, "heir");
    TIDEMARK_FREE_LABELED("default", kHeap + (1 << 12), "done");
    TIDEMARK_FREE(kHeap + 5);
}

void useDevices() {
    TIDEMARK_POOL("gpu:0", TIDEMARK_POOL_DEVICE, 0, nullptr);
    TIDEMARK_POOL("gpu:1", TIDEMARK_POOL_DEVICE, 1, nullptr);
    TIDEMARK_POOL("cache", TIDEMARK_POOL_DEVICE, 0, "gpu:0");
    TIDEMARK_ALLOC_IN("gpu:0", kDevices, 1 << 20);
    TIDEMARK_ALLOC_IN("cache", kDevices, 1000);
    TIDEMARK_ALLOC_IN("gpu:1", 2 * kDevices, 1 << 21);
    const std::int64_t now = TIDEMARK_NOW();
    TIDEMARK_KERNEL(0, 7, "first", now - 3000, now - 1000);
    TIDEMARK_KERNEL(0, 7, "overlapping", now - 2000, now);
    TIDEMARK_COPY(1, 7, "upload", now - 500, now, 4096);
    tidemark_device_snapshot(0, 1 << 29, 1 << 30);
    tidemark_notice(tidemark_text_of("a notice"));
    TIDEMARK_OUT_OF_MEMORY("gpu:1", 1 << 30);
    TIDEMARK_FREE_IN("gpu:1", 2 * kDevices);
}

}  // namespace

int main(int argc, char** argv) {
    TIDEMARK_THREAD_NAME("main, thread");
    TIDEMARK_ZONE_BEGIN("never ended");
    for (const std::int64_t length : {10, 20, 15})
        TIDEMARK_ZONE_DURATION("timed", length * kMillisecond);
    makeLabelledBlocks();
    {
        TIDEMARK_ZONE("devices");
        TIDEMARK_ZONE_METRIC("rows", 2.5);
        useDevices();
    }
    TIDEMARK_COUNTER("load", 0.25);
    TIDEMARK_COUNTER("load", NAN);
    for (std::uint64_t block = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 0; block > 0;
         --block) {
        TIDEMARK_ALLOC(2 * kHeap + 64, block % 1000 == 0 ? block * 64 : 64);
        TIDEMARK_FREE(2 * kHeap + 64);
    }
}
