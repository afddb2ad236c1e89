#include "server/host/resident/page_counter.hpp"

#include <fmt/core.h>
#include <ctime>

#include "client/system/clock.hpp"
#include "server/host/scan/allocator_map.hpp"
#include "server/source/symbols/elf_file.hpp"

namespace tidemark::server {
namespace {

using enum protocol::ResidentKind;

// Counting may take this much CPU time, and these shares of the process's CPU time and of its age.
constexpr double kStartingBudgetNs = 1'500'000;
constexpr double kShareOfCpuTime = 0.008;
constexpr double kShareOfAge = 0.001;
// A last count this quick is always made.
constexpr double kUnnoticedAtExitNs = 10'000'000;

constexpr double kNsPerCount = 300'000;
constexpr double kNsPerArea = 2500;
constexpr double kNsPerPage = 15;
constexpr double kNsPerBlock = 20;

constexpr std::size_t kMaxPins = 256;

bool isGoProgram(std::uint32_t pid) {
    const std::unique_ptr<ElfFile> file = ElfFile::open(fmt::format("/proc/{}/exe", pid));
    return file != nullptr && sectionNamed(file->elf(), ".go.buildinfo") != nullptr;
}

}  // namespace

std::int64_t cpuTimeOf(std::uint32_t pid) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(static_cast<pid_t>(pid), &clock) == 0) clock_gettime(clock, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

PageCounter::PageCounter(const protocol::Process& process, client::Region& region,
                         client::Collector& collector, bool hasRecorder)
    : process_(process),
      region_(region),
      collector_(collector),
      hasRecorder_(hasRecorder),
      executable_(client::procfs::executable(process.pid)) {
    if (process.wasAttached) earlierBytes_ = client::procfs::resident(process.pid).anonymousBytes;
}

double PageCounter::usualCostOf(const ResidentReading& reading, std::size_t children) const {
    const std::uint64_t areas = std::max<std::uint64_t>(areas_, reading.live.mappings);
    const std::uint64_t pages = reading.kernel.anonymousBytes / ProcessMemory::kPageBytes;
    return kNsPerCount + kNsPerArea * static_cast<double>(areas) +
           kNsPerPage * static_cast<double>(pages * (1 + children)) +
           kNsPerBlock * static_cast<double>(reading.live.blocks * (children != 0 ? 2 : 1));
}

double PageCounter::affordableCounts(const ResidentReading& reading) const {
    const std::int64_t cpuTime =
        cpuTimeOf(process_.pid) + client::readClock(CLOCK_THREAD_CPUTIME_ID);
    const std::uint64_t copiedBytes =
        process_.forkedFrom != 0
            ? std::min(parentsBytes_, reading.copyFaultBytes + reading.parentsCopyFaultBytes)
            : 0;
    const double budget = kStartingBudgetNs +
                          kCreditPerCopiedByteNs * static_cast<double>(copiedBytes) +
                          kShareOfCpuTime * static_cast<double>(cpuTime) +
                          kShareOfAge * static_cast<double>(reading.time);
    return (budget - spentNs_) / (usualCostOf(reading) * costFactor_);
}

bool PageCounter::isLastCountAffordable(const ResidentReading& reading) const {
    return usualCostOf(reading) <= kUnnoticedAtExitNs || affordableCounts(reading) >= 1;
}

PageCounter::Result PageCounter::count(const ResidentReading& reading) {
    const std::int64_t start = client::readClock(CLOCK_THREAD_CPUTIME_ID);
    const double spentBefore = spentNs_;
    spentNs_ += usualCostOf(reading);  // in case it fails
    Result result = countPages(reading);
    const auto cost = static_cast<double>(client::readClock(CLOCK_THREAD_CPUTIME_ID) - start);
    spentNs_ = spentBefore + cost;
    costFactor_ = cost / usualCostOf(reading);
    return result;
}

MemoryLayout PageCounter::findLayout(ProcessMemory& memory) {
    memory.listAreas(ProcessMemory::Detail::AddressesOnly);
    areas_ = memory.areas().size();
    const auto facts = hasRecorder_ ? readScanFacts(memory, region_.scans.facts) : nullptr;
    if (!isGo_) isGo_ = isGoProgram(process_.pid);
    return findMemoryLayout({memory, region_, facts.get(), collector_.mappings(), executable_,
                             *isGo_, process_.wasAttached});
}

PageCounter::Result PageCounter::countPages(const ResidentReading& reading) {
    ProcessMemory memory(process_.pid, reading.kernel.thread);
    const MemoryLayout layout = findLayout(memory);
    PageCensus census(layout, reading.kernel.anonymousBytes);
    const client::MallocBlocks blocks = collector_.mallocBlocks();
    std::uint64_t sampledBytes = 0;
    blocks.forEach([&](const client::LiveEntry& block) {
        if (process_.sampleBytes != 0 && collector_.weightOf(block.site) != 1)
            sampledBytes += block.size;
        else
            census.addBlock(block.address, block.size);
    });
    Result result{census.count(memory, process_.forkedFrom != 0)};

    protocol::ResidentSample& parts = result.pages.parts;
    const std::uint64_t betweenBlocks = parts[AllocatorFree];
    allowForUnseenBlocks(blocks, sampledBytes, parts);
    if (process_.wasAttached) setEarlierMemoryApart(result.pages);
    result.knowsAllBlocks = parts[AllocatorFree] == betweenBlocks;
    if (result.knowsAllBlocks && hasMuchFree(parts)) {
        result.pins = census.findPins(blocks);
        result.pins.resize(std::min(result.pins.size(), kMaxPins));
    }
    return result;
}

// Outside the recorded blocks, nothing tells the blocks from before from the heap's free memory.
// But the two together can only shrink.
void PageCounter::setEarlierMemoryApart(PageCount& pages) {
    protocol::ResidentSample& parts = pages.parts;
    earlierBytes_ = takeFrom(parts, {Unexplained, AllocatorFree}, earlierBytes_);
    parts[OpaqueHeap] += earlierBytes_;
    pages.heaps.push_back({OpaqueHeap, "from before attaching", earlierBytes_});
}

// What lies between the recorded blocks may be other blocks: those that sampling left out, those of
// the parent, and those from while recording was paused.
void PageCounter::allowForUnseenBlocks(const client::MallocBlocks& blocks,
                                       std::uint64_t sampledBytes,
                                       protocol::ResidentSample& parts) {
    parts[LiveBlocks] += takeFrom(parts, {AllocatorFree, Unexplained}, sampledBytes);
    if (process_.forkedFrom != 0) {
        parentsBytes_ = std::min(parentsBytes_, parts.total());
        const std::uint64_t known = parts[Inherited] + parts[Globals] + parts[Stacks];
        parts[Copied] = takeFrom(parts, {Unexplained, AllocatorFree},
                                 parentsBytes_ - std::min(parentsBytes_, known));
    }
    if (blocks.hasLostEvents || blocks.hasPausedAllocations)
        parts[Unexplained] += std::exchange(parts[AllocatorFree], 0);
}

}  // namespace tidemark::server
