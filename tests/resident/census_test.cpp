// The count of pages against a model that goes byte by byte, and the estimates between counts.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>
#include <random>

#include "server/host/resident/copy_faults.hpp"
#include "server/host/resident/resident_moments.hpp"

namespace tidemark::server {
namespace {

using enum protocol::ResidentKind;

TEST(PageCensus, AgreesWithAModelOfEachByte) {
    constexpr std::uint64_t kPage = ProcessMemory::kPageBytes;
    constexpr std::uint64_t kBytes = 96 * kPage;
    for (unsigned seed = 0; seed < 8; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        auto* const heap = static_cast<volatile char*>(
            mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        const auto start = reinterpret_cast<std::uintptr_t>(heap);
        madvise(const_cast<char*>(heap), kBytes, MADV_NOHUGEPAGE);
        // Two areas, so that a block may lie across their border.
        const std::uint64_t border = start + (1 + random() % 95) * kPage;
        const MemoryLayout layout{
            {{{start, border}, AllocatorFree}, {{border, start + kBytes}, AllocatorFree}}};

        std::vector<protocol::ResidentKind> model(kBytes, AllocatorFree);
        std::vector<AddressSpan> blocks;
        for (std::uint64_t at = 16; at + 4 * kPage < kBytes;) {
            const std::uint64_t size = random() % (random() % 4 == 0 ? 3 * kPage : 100);
            std::uint64_t chunk = 32;
            while (chunk < size + 8) chunk += 16;
            if (random() % 3 == 0) {
                blocks.push_back({start + at, start + at + size});
                std::fill_n(&model[at - 8], chunk, AllocatorOverhead);
                std::fill_n(&model[at], size, LiveBlocks);
            }
            at += chunk;
        }
        protocol::ResidentSample expected;
        std::uint64_t wholeFreeBytes = 0;
        for (std::uint64_t page = 0; page < kBytes; page += kPage) {
            if (random() % 4 == 0) {
                static_cast<void>(heap[page]);
                continue;
            }
            heap[page] = 1;
            const std::uint64_t freeBefore = expected[AllocatorFree];
            for (std::uint64_t at = page; at < page + kPage; ++at) ++expected[model[at]];
            if (expected[AllocatorFree] == freeBefore + kPage) wholeFreeBytes += kPage;
        }

        PageCensus census(layout, expected.total());
        for (const AddressSpan& block : blocks) census.addBlock(block.begin, block.bytes());
        const PageCount count = census.count(ProcessMemory(getpid(), gettid()), false);
        EXPECT_EQ(count.parts.bytes, expected.bytes);
        EXPECT_EQ(count.wholeFreeBytes, wholeFreeBytes);
        munmap(const_cast<char*>(heap), kBytes);
    }
}

TEST(ResidentEstimate, FollowsAForkedChildsCopiesBeforeAnyCount) {
    constexpr std::uint64_t kMib = 1 << 20;
    constexpr std::uint64_t kFaultsPerMib = kMib / ProcessMemory::kPageBytes;
    const ResidentCount count = countAtFork({100 * kMib}, kFaultsPerMib);
    EXPECT_EQ(estimateResident(count, count.reading).parts[Inherited], 99 * kMib);

    // It has taken 10 MiB of new pages, and has written to 30 MiB of its parent's.
    CopyFaults faults(kFaultsPerMib, 100 * kMib);
    ResidentReading later{.kernel = {110 * kMib}};
    later.copyFaultBytes = faults.advance(41 * kFaultsPerMib, later.kernel);
    const ResidentEstimate estimate = estimateResident(count, later);
    EXPECT_EQ(estimate.parts[Inherited], 69 * kMib);
    EXPECT_EQ(estimate.parts[Copied], 31 * kMib);
    EXPECT_EQ(estimate.parts.total(), 110 * kMib);

    // A buffer that came and went explains as many faults.
    later.live.freedBytes = 20 * kMib;
    EXPECT_EQ(estimateResident(count, later).parts[Copied], 11 * kMib);
}

TEST(ResidentMoments, GiveThePeakThePagesOfMappingsThatAreFoundAfterIt) {
    constexpr std::uint64_t kMib = 1 << 20;
    ResidentMoments moments;
    protocol::Time time = 0;
    for (const std::uint64_t found : {60 * kMib, 100 * kMib}) {
        const ResidentReading reading{++time, {100 * kMib}, {.mappedBytes = found}};
        moments.add(reading, estimateResident({}, reading), {});
    }
    const protocol::ResidentBreakdown peak = moments.peak();
    EXPECT_EQ(peak.info.time, 1);
    ASSERT_EQ(peak.parts.size(), 1U);
    EXPECT_EQ(peak.parts[0].kind, Mappings);
    EXPECT_EQ(peak.parts[0].bytes, 100 * kMib);
}

TEST(ResidentEstimate, AlwaysAddsUpToTheKernelsTotal) {
    std::mt19937_64 random(1);
    const auto bytes = [&] { return random() % 3 == 0 ? 0 : random() % (1U << 30); };
    const auto reading = [&] {
        ResidentReading made{.kernel = {bytes(), bytes(), bytes()},
                             .live = {.blocks = bytes() >> 8, .blockBytes = bytes()},
                             .ringBytes = bytes()};
        made.live.mostBlockBytes = made.live.blockBytes + bytes();
        made.live.mappedBytes = bytes();
        return made;
    };
    for (int round = 0; round < 3000; ++round) {
        ResidentCount count{reading()};
        for (std::uint64_t& part : count.pages.parts.bytes) part = bytes();
        count.pages.parts[Files] = count.pages.parts[Shared] = 0;
        const ResidentReading now = reading();
        count.reading.ringBytes = now.ringBytes;
        const protocol::ResidentSample parts = estimateResident(count, now).parts;
        ASSERT_EQ(parts.total(), now.kernel.total());
        ASSERT_LE(std::ranges::max(parts.bytes), now.kernel.total());
        ASSERT_LE(parts[LiveBlocks], now.live.blockBytes);
    }
}

TEST(ResidentEstimate, LeavesARiseWithNoAllocationUnexplained) {
    ResidentCount count{{.kernel = {1500}, .live = {.blockBytes = 1000}}};
    count.pages.parts[LiveBlocks] = 1000;
    count.pages.parts[AllocatorFree] = 500;
    const protocol::ResidentSample parts =
        estimateResident(count,
                         {.kernel = {9500}, .live = {.blockBytes = 400, .mostBlockBytes = 1000}})
            .parts;
    EXPECT_EQ(parts[LiveBlocks], 400U);
    EXPECT_EQ(parts[AllocatorFree], 1100U);
    EXPECT_EQ(parts[Unexplained], 8000U);
}

}  // namespace
}  // namespace tidemark::server
