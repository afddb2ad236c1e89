#include "server/host/resident/copy_watch.hpp"

#include <algorithm>
#include <cmath>

#include "client/system/clock.hpp"
#include "server/host/scan/scan_failure.hpp"

namespace tidemark::server {
namespace {

namespace procfs = client::procfs;

// Fewer copies are no finding.
constexpr std::uint64_t kLeastCopiedBytes = std::uint64_t{8} << 20;
constexpr std::uint64_t kLeastCopiedShare = 8;  // one in this many of the parent's bytes
constexpr std::uint64_t kShareWorthARecount = 50;
// Copying has paused if the last look saw less than one part in this many of it.
constexpr std::uint64_t kShareOfAPause = 32;
constexpr std::uint64_t kMostCarriedPerCounted = 3;
constexpr std::size_t kMaxCopiedSites = 256;

// The record of a fork comes before the child does, and a large process forks slowly.
constexpr protocol::Time kLongestFork = 1'000'000'000;
constexpr protocol::Time kShortestLookRest = 4'000'000;
constexpr protocol::Time kLooksPerAge = 8;
// A look is paid for by a rest. A few may come at once, so that short-lived children are seen.
constexpr protocol::Time kRestPerBusyLook = 200;
constexpr protocol::Time kRestPerIdleLook = 1000;
constexpr protocol::Time kMostSavedRest = 1'000'000'000;

// Counts may take this much CPU time, and these shares of the processes' CPU time and of the age.
constexpr double kStartingCopyCreditNs = 10'000'000;
constexpr double kShareOfChildrensCpu = 0.008;
constexpr double kShareOfParentsCpu = 0.004;
constexpr double kShareOfParentsAge = 0.001;
// The count in a pause is likely to be the last, and matters most.
constexpr double kLoanInAPauseNs = 20'000'000;

}  // namespace

std::optional<CopyWatch::Copies> CopyWatch::look(const ResidentReading& reading) {
    const protocol::Time forkTime = reading.live.lastForkTime;
    const bool mayHaveForked = forkTime != 0 && listedAt_ < forkTime + kLongestFork &&
                               reading.kernel.anonymousBytes >= kLeastParentBytes;
    const bool isIdle = children_.empty() && !mayHaveForked;
    longestRest_ = isIdle ? INT64_MAX
                          : std::max({kShortestLookRest, (reading.time - forkTime) / kLooksPerAge,
                                      nextLookAt_ - reading.time});
    if (!isIdle && reading.time < nextLookAt_) return std::nullopt;
    std::uint64_t newSuspectBytes =
        reading.copyFaultBytes - std::exchange(parentsCopyFaultBytes_, reading.copyFaultBytes);
    if (!isIdle) {
        const std::int64_t start = client::readClock(CLOCK_THREAD_CPUTIME_ID);
        parentsSuspectBytes_ += newSuspectBytes;
        if (mayHaveForked) {
            listedAt_ = reading.time;
            findChildrenOf(process_.pid, forkTime, reading);
        }
        newSuspectBytes += followChildren(reading);
        const std::int64_t cost = client::readClock(CLOCK_THREAD_CPUTIME_ID) - start;
        nextLookAt_ =
            std::max(nextLookAt_, reading.time - kMostSavedRest) +
            cost * (newSuspectBytes != 0 || mayHaveForked ? kRestPerBusyLook : kRestPerIdleLook);
    }
    parentsLastBytes_ = reading.kernel.anonymousBytes;
    if (children_.empty()) {
        parentsSuspectBytes_ = 0;
    } else if (isCountDue(reading, newSuspectBytes)) {
        const std::int64_t start = client::readClock(CLOCK_THREAD_CPUTIME_ID);
        try {
            count(reading);
        } catch (const ScanFailure&) {
            // One of them has just ended, or may not be looked into.
            creditNs_ -= counter_.usualCostOf(reading);
        }
        lastCountNs_ = static_cast<double>(client::readClock(CLOCK_THREAD_CPUTIME_ID) - start);
        creditNs_ -= lastCountNs_;
    }
    return std::exchange(news_, std::nullopt);
}

void CopyWatch::findChildrenOf(std::uint32_t pid, protocol::Time forkTime,
                               const ResidentReading& reading) {
    for (const std::uint32_t found : procfs::children(pid)) {
        if (std::ranges::count(children_, found, &Child::pid) != 0) continue;
        const procfs::Activity activity = procfs::activity(found);
        if (!activity.isForkedCopy) continue;
        Child& child = children_.emplace_back();
        child.pid = found;
        child.forkTime = forkTime;
        child.startTicks = activity.startTicks;
        // Either may have grown or shrunk since the fork.
        const std::uint64_t own = procfs::resident(found).anonymousBytes;
        const std::uint64_t parents = std::max(parentsLastBytes_, reading.kernel.anonymousBytes);
        child.inheritedBytes = std::min(own, parents);
        child.copyFaults = {0, child.inheritedBytes};
    }
}

std::uint64_t CopyWatch::followChildren(const ResidentReading& reading) {
    std::uint64_t newSuspectBytes = 0;
    std::vector<std::uint32_t> gone;
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile
    for (std::size_t index = 0; index != children_.size(); ++index) {
        Child& child = children_[index];
        const procfs::Activity activity = procfs::activity(child.pid);
        const auto faults = static_cast<std::uint64_t>(activity.faults);
        const bool isThere = activity.isForkedCopy && activity.startTicks == child.startTicks;
        if (isThere) {
            const std::int64_t cpuNs = activity.cpuNs - std::exchange(child.cpuNs, activity.cpuNs);
            creditNs_ += kShareOfChildrensCpu * static_cast<double>(cpuNs);
            if (faults == child.faults && activity.residentBytes != 0 && child.kernel.thread != 0)
                continue;
            child.kernel = procfs::resident(child.pid);
        }
        if (!isThere || child.kernel.anonymousBytes == 0) {
            gone.push_back(child.pid);
            continue;
        }
        child.faults = faults;
        const std::uint64_t suspect = child.copyFaults.advance(faults, child.kernel);
        child.suspectBytes += suspect;
        newSuspectBytes += suspect;
        // A process that forks has faults right after.
        findChildrenOf(child.pid, child.forkTime, reading);
    }
    const auto isGone = [&](const Child& child) {
        return std::ranges::count(gone, child.pid) != 0;
    };
    if (std::ranges::any_of(children_, [&](const Child& child) {
            return child.counted.copiedBytes != 0 && isGone(child);
        }))
        carryCountForward();
    std::erase_if(children_, isGone);
    return newSuspectBytes;
}

std::uint64_t CopyWatch::suspectBytes() const {
    std::uint64_t bytes = parentsSuspectBytes_;
    for (const Child& child : children_) bytes += child.suspectBytes;
    return bytes;
}

std::uint64_t CopyWatch::sumOf(std::uint64_t CopyCensus::ChildsCopies::*bytes) const {
    std::uint64_t sum = 0;
    for (const Child& child : children_) sum += child.counted.*bytes;
    return sum;
}

void CopyWatch::carryCountForward() {
    Copies copies = std::exchange(counted_, {});
    const std::uint64_t more = std::min(
        {static_cast<std::uint64_t>(yield_ * static_cast<double>(suspectBytes())),
         sumOf(&CopyCensus::ChildsCopies::sharedBytes), kMostCarriedPerCounted * copies.bytes});
    if (more <= copies.bytes / kShareWorthARecount) return;
    const double factor = 1 + static_cast<double>(more) / static_cast<double>(copies.bytes);
    for (protocol::CopiedSite& site : copies.sites)
        site.copiedBytes = std::llround(static_cast<double>(site.copiedBytes) * factor);
    copies.bytes += more;
    copies.isEstimate = true;
    propose(copies);
}

// While copying goes on, there is a count for each doubling.
bool CopyWatch::isCountDue(const ResidentReading& reading, std::uint64_t newSuspectBytes) const {
    const std::uint64_t known = sumOf(&CopyCensus::ChildsCopies::copiedBytes);
    const std::uint64_t suspect = suspectBytes();
    const std::uint64_t parents = reading.kernel.anonymousBytes;
    const std::uint64_t possible = std::min(known + suspect, parents * children_.size());
    const bool hasPaused = newSuspectBytes <= suspect / kShareOfAPause;
    if (suspect < known / (hasPaused ? kShareWorthARecount : 1) ||
        possible < std::max({kLeastCopiedBytes, parents / kLeastCopiedShare,
                             mostBytes_ + mostBytes_ / kShareWorthARecount}))
        return false;
    const double loan = hasPaused ? kLoanInAPauseNs + 2 * lastCountNs_ : 0;
    const double credit = kStartingCopyCreditNs + creditNs_ + loan +
                          kShareOfParentsCpu * static_cast<double>(cpuTimeOf(process_.pid)) +
                          kShareOfParentsAge * static_cast<double>(reading.time);
    const double expected = kCreditPerCopiedByteNs * static_cast<double>(possible - mostBytes_);
    return credit > 0 && credit + expected >= counter_.usualCostOf(reading, children_.size());
}

void CopyWatch::count(const ResidentReading& reading) {
    const client::LongWork work(counter_.region());
    ProcessMemory memory(process_.pid, reading.kernel.thread);
    const MemoryLayout layout = counter_.findLayout(memory);
    const client::MallocBlocks blocks = collector_.mallocBlocks();
    const std::vector<client::MappedBlock> mappings = collector_.mappedBlocks();
    const auto forEachBlock = [&](auto visit) {
        blocks.forEach([&](const client::LiveEntry& block) {
            const std::uint32_t weight =
                process_.sampleBytes != 0 ? collector_.weightOf(block.site) : 1;
            visit({{block.address, block.address + block.size / weight},
                   block.start,
                   block.site,
                   block.size,
                   weight});
        });
        for (const client::MappedBlock& block : mappings)
            visit({{block.begin, block.end}, block.start, block.site, block.residentBytes});
    };

    CopyCensus census(
        memory, layout, reading.kernel.anonymousBytes,
        process_.sampleBytes == 0 && !blocks.hasLostEvents && !blocks.hasPausedAllocations);
    forEachBlock([&](const ParentsBlock& block) { census.addBlock(block); });
    std::vector<CopyCensus::ChildsCopies> found;
    for (const Child& child : children_) {
        try {
            found.push_back(census.addChild(child));
        } catch (const ScanFailure&) {
            // The last count of a child that has just ended is yet to be carried forward.
            if (child.counted.copiedBytes != 0) throw;
            found.emplace_back();
        }
    }

    const std::uint64_t known = sumOf(&CopyCensus::ChildsCopies::copiedBytes);
    const std::uint64_t suspect = suspectBytes();
    counted_ = {};
    parentsSuspectBytes_ = 0;
    for (std::size_t index = 0; Child & child : children_) {
        child.counted = found[index++];
        child.suspectBytes = 0;
        counted_.bytes += child.counted.copiedBytes;
        // Every child copies a few pages of its stack and of the allocator's tables.
        if (child.counted.copiedBytes > child.inheritedBytes / kShareWorthARecount)
            ++counted_.children;
    }
    counted_.children = std::max(counted_.children, 1U);
    const std::uint64_t rise = counted_.bytes - std::min(counted_.bytes, known);
    yield_ = static_cast<double>(std::min(rise, suspect)) / static_cast<double>(suspect + 1);

    std::unordered_map<client::Index, protocol::CopiedSite> bySite;
    forEachBlock([&](const ParentsBlock& block) {
        const std::uint64_t copied = std::llround(census.copiedBytesOf(block));
        if (copied == 0) return;
        protocol::CopiedSite& site = bySite[block.site];
        site.count += block.weight;
        site.bytes += block.bytes;
        site.copiedBytes += copied;
    });
    std::vector<client::Index> sites;
    sites.reserve(bySite.size());
    for (const auto& [site, copies] : bySite) sites.push_back(site);
    std::ranges::sort(sites, std::greater(), [&](client::Index site) {
        return std::pair(bySite[site].copiedBytes, site);
    });
    sites.resize(std::min(sites.size(), kMaxCopiedSites));
    counted_.keptSites = collector_.keepSites(sites);
    for (const client::Index site : sites)
        counted_.sites.emplace_back(bySite[site]).site = (*counted_.keptSites)[site].id;
    propose(counted_);
}

void CopyWatch::propose(const Copies& copies) {
    if (copies.bytes <= mostBytes_ || copies.bytes < kLeastCopiedBytes) return;
    creditNs_ += kCreditPerCopiedByteNs * static_cast<double>(copies.bytes - mostBytes_);
    mostBytes_ = copies.bytes;
    news_ = copies;
}

}  // namespace tidemark::server
