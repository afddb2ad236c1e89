#include "server/host/resident/job_resident.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <set>

#include "client/system/clock.hpp"

namespace tidemark::server {
namespace {

using namespace std::chrono_literals;

// Readings may take this long, and a share of the job's age: more if much has changed, and most if
// the pages of a large process are about to go.
constexpr std::chrono::milliseconds kFirstReadingsTime{10};
constexpr double kRoutineShare = 0.005;
constexpr double kShareAfterChange = 0.02;
constexpr double kShareBeforeEnd = 0.05;
constexpr std::uint64_t kNotableChange = 50;   // one in this many of the job's bytes
constexpr std::uint64_t kPeakPrecision = 500;  // likewise
constexpr int kRestPerFollowing = 100;

std::int64_t proportionalBytesOf(std::uint32_t pid, std::uint32_t thread) {
    const std::string rollup =
        client::procfs::readFile(fmt::format("/proc/{}/task/{}/smaps_rollup", pid, thread));
    constexpr std::string_view kField = "\nPss:";
    const std::size_t at = rollup.find(kField);
    return at == std::string::npos ? 0 : std::atoll(&rollup[at + kField.size()]) << 10;
}

// A child of vfork has the very same pages, until it calls exec.
bool hasMemoryOfParent(std::uint32_t child, std::uint32_t parent) {
    const auto figuresOf = [](std::uint32_t pid) {
        return client::procfs::readFile(fmt::format("/proc/{}/statm", pid));
    };
    return figuresOf(child) == figuresOf(parent);
}

struct ProcessPages {
    std::uint32_t pid = 0;
    client::procfs::Resident kernel;
};

// A forked child is not recorded until it allocates, and a static program never is.
void addUnrecorded(std::uint32_t parent, const std::set<std::uint32_t>& recorded,
                   std::vector<ProcessPages>& family) {
    for (const std::uint32_t child : client::procfs::children(parent)) {
        if (recorded.contains(child) || hasMemoryOfParent(child, parent)) continue;
        family.push_back({child, client::procfs::resident(child)});
        addUnrecorded(child, recorded, family);
    }
}

struct PssReading {
    client::procfs::Resident kernel;
    std::int64_t proportionalBytes = 0;  // with those of its unrecorded descendants
};

// When a process lets go of shared pages, the PSS of the others rises. A sum that was read
// meanwhile could count them twice, so there is then no answer. Nor is there for a lone process.
std::optional<std::vector<PssReading>> readProcesses(const std::vector<std::uint32_t>& pids) {
    const std::set<std::uint32_t> recorded(pids.begin(), pids.end());
    std::vector<std::vector<ProcessPages>> families;
    for (const std::uint32_t pid : pids)
        addUnrecorded(pid, recorded,
                      families.emplace_back(1, ProcessPages{pid, client::procfs::resident(pid)}));
    if (families.size() == 1 && families.front().size() == 1) return std::nullopt;

    std::vector<PssReading> readings;
    std::int64_t allBytes = 0;
    for (const std::vector<ProcessPages>& family : families) {
        PssReading& reading = readings.emplace_back();
        for (const ProcessPages& process : family)
            reading.proportionalBytes += proportionalBytesOf(process.pid, process.kernel.thread);
        // Pages that come during the reading must not count again at the next note.
        reading.kernel = client::procfs::resident(family.front().pid);
        allBytes += reading.proportionalBytes;
    }
    std::uint64_t goneBytes = 0;
    for (const std::vector<ProcessPages>& family : families)
        for (const auto& [pid, before] : family)
            goneBytes +=
                before.total() - std::min(before.total(), client::procfs::resident(pid).total());
    if (goneBytes > static_cast<std::uint64_t>(allBytes) / kNotableChange) return std::nullopt;
    return readings;
}

}  // namespace

void JobResident::addFile(const std::shared_ptr<CaptureWriter>& file) {
    const std::scoped_lock lock(mutex_);
    if (file && std::ranges::count(groups_, file, &Group::file) == 0) groups_.push_back({file});
}

void JobResident::note(const JobEntryPtr& process, const client::procfs::Resident& kernel,
                       const protocol::ResidentSample& parts, bool isForked) {
    using enum protocol::ResidentKind;
    const std::scoped_lock lock(mutex_);
    const auto [found, isNew] = members_.try_emplace(process);
    Member& member = found->second;
    const std::int64_t before = member.anonymousBytes + member.fileBytes + member.sharedBytes;
    member.fileBytes = static_cast<std::int64_t>(kernel.fileBytes);
    member.sharedBytes = static_cast<std::int64_t>(parts[Shared]);
    member.anonymousBytes = static_cast<std::int64_t>(parts.total() - parts[Files] - parts[Shared]);
    member.ownAnonymousBytes =
        static_cast<std::int64_t>(kernel.anonymousBytes) - member.anonymousBytes;
    member.ringBytes = static_cast<std::int64_t>(kernel.sharedBytes) - member.sharedBytes;
    changedBytes_ +=
        std::abs(member.anonymousBytes + member.fileBytes + member.sharedBytes - before);
    if (isNew) {
        member.pid = process->row().pid;
        if (isForked) member.offset = -member.anonymousBytes;
        if (!watcher_.joinable())
            watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
    }
    if (Clock::now() >= followDue_) followPeaks();
}

bool JobResident::mayRead(double shareOfAge) const {
    return spent_ <= kFirstReadingsTime + (Clock::now() - start_) * shareOfAge;
}

void JobResident::watch(const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    while (!never.wait_for(lock, stop, 50ms, [&] { return stop.stop_requested(); })) {
        if (!mayRead(changedBytes_ > totalBytes_ / kNotableChange ? kShareAfterChange
                                                                  : kRoutineShare))
            continue;
        lock.unlock();
        readKernel();
        lock.lock();
    }
}

void JobResident::lookBeforeEndOf(const JobEntryPtr& process) {
    constexpr std::int64_t kLeastBytes = std::int64_t{8} << 20;
    std::unique_lock lock(mutex_);
    const auto member = members_.find(process);
    if (member == members_.end() || members_.size() < 2 || !mayRead(kShareBeforeEnd) ||
        member->second.anonymousBytes + member->second.sharedBytes < kLeastBytes)
        return;
    lock.unlock();
    readKernel();
}

void JobResident::readKernel() {
    const std::scoped_lock oneAtATime(readingMutex_);
    const std::int64_t start = client::readClock(CLOCK_THREAD_CPUTIME_ID);
    std::unique_lock lock(mutex_);
    std::vector<JobEntryPtr> processes;
    std::vector<std::uint32_t> pids;
    for (const auto& [process, member] : members_) {
        processes.push_back(process);
        pids.push_back(member.pid);
    }
    changedBytes_ = 0;
    lock.unlock();

    const std::optional<std::vector<PssReading>> readings = readProcesses(pids);

    lock.lock();
    spent_ += std::chrono::nanoseconds(client::readClock(CLOCK_THREAD_CPUTIME_ID) - start);
    if (!readings) return;
    for (std::size_t index = 0; index < processes.size(); ++index) {
        const auto found = members_.find(processes[index]);
        if (found == members_.end()) continue;
        Member& member = found->second;
        const PssReading& reading = (*readings)[index];
        member.anonymousBytes =
            static_cast<std::int64_t>(reading.kernel.anonymousBytes) - member.ownAnonymousBytes;
        member.fileBytes = static_cast<std::int64_t>(reading.kernel.fileBytes);
        member.sharedBytes =
            static_cast<std::int64_t>(reading.kernel.sharedBytes) - member.ringBytes;
        // The collector has the rings mapped too, and so half of their PSS.
        member.offset = reading.proportionalBytes - member.ownAnonymousBytes -
                        member.ringBytes / 2 - member.anonymousBytes;
    }
    for (Group& group : groups_) group.atReading = commonOf(group);
    followPeaks();
}

void JobResident::remove(const JobEntryPtr& process, const protocol::ResidentBreakdown& peak,
                         std::int64_t peakUnixNs) {
    const std::scoped_lock lock(mutex_);
    if (!members_.contains(process)) return;
    followPeaks();
    changedBytes_ += members_.extract(process).mapped().anonymousBytes;
    std::uint64_t bytes = 0;
    for (const protocol::ResidentPart& part : peak.parts)
        if (part.kind != protocol::ResidentKind::Files) bytes += part.bytes;
    for (Group& group : groups_) {
        if (!isIn(group, *process) || bytes <= group.peakBytes) continue;
        group.peakBytes = bytes;
        std::vector<protocol::JobShare> shares;
        if (process->file() == group.file) shares.push_back({process->stream(), bytes});
        group.file->setPeak({peakUnixNs, bytes}, std::move(shares));
    }
}

bool JobResident::isIn(const Group& group, const JobEntry& process) const {
    return &group == &groups_.front() || process.file() == group.file;
}

JobResident::Common JobResident::commonOf(const Group& group) const {
    Common most;
    for (const auto& [process, member] : members_)
        if (isIn(group, *process))
            most = {std::max(most.fileBytes, member.fileBytes),
                    std::max(most.sharedBytes, member.sharedBytes)};
    return most;
}

void JobResident::followPeaks() {
    const Clock::time_point start = Clock::now();
    for (Group& group : groups_) {
        const Common common = commonOf(group);
        const std::int64_t newCommonBytes =
            std::max<std::int64_t>(0, common.fileBytes - group.atReading.fileBytes) +
            common.sharedBytes - group.atReading.sharedBytes;
        std::int64_t sum = newCommonBytes;
        std::int64_t count = 0;
        for (const auto& [process, member] : members_) {
            if (!isIn(group, *process)) continue;
            sum += member.estimate();
            ++count;
        }
        const auto bytes = static_cast<std::uint64_t>(std::max<std::int64_t>(0, sum));
        if (&group == &groups_.front()) totalBytes_ = bytes;
        if (bytes <= group.peakBytes + group.peakBytes / kPeakPrecision) continue;
        group.peakBytes = bytes;
        std::vector<protocol::JobShare> shares;
        for (const auto& [process, member] : members_) {
            if (process->file() != group.file) continue;
            const std::int64_t share = member.estimate() + newCommonBytes / std::max(count, 1L);
            shares.push_back({process->stream(), static_cast<std::uint64_t>(std::max(share, 0L))});
        }
        group.file->setPeak({client::readClock(CLOCK_REALTIME), bytes}, std::move(shares));
    }
    followDue_ = start + (Clock::now() - start) * kRestPerFollowing;
}

}  // namespace tidemark::server
