#include "server/analysis/compare/process_list.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <unordered_map>

#include "protocol/tables.hpp"
#include "server/analysis/resident_account.hpp"
#include "server/base/format.hpp"
#include "server/base/quantities.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/file_chunks.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::server {
namespace {

using protocol::JobProcess;

// Nothing unless the file begins like a capture.
std::optional<protocol::Process> openingOf(const StreamInFile& stream) {
    try {
        const CaptureFile file(stream);
        FileScanner scanner(file);
        const std::optional<ScannedChunk> chunk = scanner.next(file.size());
        if (!chunk || chunk->header.kind != protocol::ChunkKind::Process) return std::nullopt;
        return protocol::decode<protocol::Process>(protocol::unpack(chunk->bytes));
    } catch (const std::runtime_error&) {
        return std::nullopt;
    }
}

void takeIdentity(JobProcess& row, const protocol::Process& process) {
    row.pid = process.pid;
    row.rank = process.rank;
    row.startUnixNs = std::clamp<std::int64_t>(process.startUnixNs, 0, INT64_MAX / 2);
    if (row.name.empty()) row.name = process.name;
}

void takeFigures(JobProcess& row, const Capture& capture) {
    const Overview& overview = overviewOf(capture);
    takeIdentity(row, overview.process);
    if (overview.ended && row.state == JobProcess::State::Running)
        row.state = JobProcess::State::Ended;
    row.duration = std::min<Time>(overview.end, INT64_MAX / 4);
    row.allocations = overview.total.allocations;
    row.peakBytes = overview.total.peakBytes;
    row.mostLeakedBytes = overview.total.liveBytes();
    row.mayHaveLeaks = overview.ended && row.state != JobProcess::State::Replaced &&
                       overview.total.liveCount() != 0;
    row.hasWarnings = !overview.complete() || !overview.notices.empty();
    if (const std::optional<ResidentAccount> resident = residentAccountOf(capture))
        row.residentPeakBytes = resident->peak.bytes;
}

}  // namespace

std::string ListedProcess::title() const {
    return row.rank >= 0 ? fmt::format("{} (rank {}, pid {})", row.name, row.rank, row.pid)
                         : fmt::format("{} (pid {})", row.name, row.pid);
}

std::uint64_t ListedProcess::size() const {
    constexpr std::uint64_t kUsualCodeBytes = std::uint64_t{8} << 20;
    return std::max(row.peakBytes, residentAtPeak - std::min(residentAtPeak, kUsualCodeBytes));
}

std::string describeEnding(const JobProcess& row) {
    if (row.state == JobProcess::State::Replaced) return "exec";
    if (row.state == JobProcess::State::LeftRunning) return "left running";
    if (row.state != JobProcess::State::Ended) return "running";
    if (row.waitStatus == protocol::kUnknownStatus) return "";
    if (WIFEXITED(row.waitStatus)) return fmt::format("status {}", WEXITSTATUS(row.waitStatus));
    const char* const name = sigabbrev_np(WTERMSIG(row.waitStatus));
    return name != nullptr ? fmt::format("SIG{}", name)
                           : fmt::format("signal {}", WTERMSIG(row.waitStatus));
}

CapturePtr ProcessList::loadQuietly(const StreamInFile& stream) {
    const std::unique_ptr<Session> session = Session::open(stream);
    session->wait();
    const SessionStatus status = session->status();
    if (status.state != SessionStatus::State::Loaded) throw Error(status.message);
    return session->capture();
}

ProcessList::ProcessList(const std::filesystem::path& file, Extent extent, Loader loader)
    : loader_(std::move(loader)) {
    JobListing listing = listJob(file);
    hasTable_ = listing.isJobFile;
    residentPeak_ = listing.peak;
    main_ = append(std::move(listing), std::nullopt);
    if (extent == Extent::WholeJob && hasTable_) addRankFiles(canonical(file).parent_path());
    if (extent == Extent::WholeJob && !hasTable_) addChildrenBeside(file);
    keepOnly([](const ListedProcess& process) { return process.row.file.empty(); });
    startUnixNs_ = processes_[main_].row.startUnixNs;
    for (const ListedProcess& process : processes_)
        if (process.row.startUnixNs != 0)
            startUnixNs_ = std::min(startUnixNs_, process.row.startUnixNs);
}

ProcessList::ProcessList(CapturePtr capture) : processes_{{.stream = StreamInFile()}} {
    takeFigures(processes_.front().row, *capture);
    startUnixNs_ = processes_.front().row.startUnixNs;
    open_->main = std::move(capture);
}

std::size_t ProcessList::append(JobListing listing, std::optional<std::size_t> parent) {
    isBeingWritten_ |= listing.isBeingWritten;
    std::ranges::move(listing.notices, std::back_inserter(notices_));
    if (listing.trimmedProcesses != 0)
        notices_.push_back(fmt::format(
            "To keep the file within its size, {} that had ended {} dropped from it.",
            listing.trimmedProcesses == 1 ? "1 process"
                                          : formatCount(listing.trimmedProcesses) + " processes",
            listing.trimmedProcesses == 1 ? "was" : "were"));

    // Whatever the table says, each is placed after its parent, or else below the first.
    std::multimap<protocol::StreamId, std::size_t> byParent;
    std::vector<std::size_t> roots;
    for (std::size_t index = 0; index < listing.processes.size(); ++index) {
        const JobProcess& row = listing.processes[index].row;
        if (row.isFirst)
            roots.insert(roots.begin(), index);
        else
            byParent.emplace(row.parent, index);
    }
    const std::size_t first = processes_.size();
    std::size_t main = 0;
    const auto place = [&](std::size_t index, std::size_t above) {
        JobListing::Process& found = listing.processes[index];
        if (index == listing.main) main = processes_.size();
        if (found.row.pid == 0 && found.stream)
            if (const auto opening = openingOf(*found.stream)) takeIdentity(found.row, *opening);
        processes_.push_back(
            {std::move(found.row), std::move(found.stream), above, found.residentAtPeak});
    };
    for (const std::size_t root : roots) place(root, parent.value_or(processes_.size()));
    for (std::size_t next = first; !byParent.empty(); ++next) {
        if (next == processes_.size()) place(byParent.extract(byParent.begin()).mapped(), first);
        while (const auto child = byParent.extract(processes_[next].row.stream))
            place(child.mapped(), next);
    }
    return main;
}

void ProcessList::addRankFiles(const std::filesystem::path& folder) {
    constexpr std::int64_t kLongestAdmission = 60'000'000'000;
    std::set<std::string> seen;
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile
    for (std::size_t index = 0, count = processes_.size(); index < count; ++index) {
        const JobProcess link = processes_[index].row;
        if (link.file.empty() || !seen.insert(link.file).second) continue;
        try {
            JobListing listing = listJob(folder / std::filesystem::path(link.file).filename());
            const bool isOfThisRun = std::ranges::any_of(listing.processes, [&](const auto& one) {
                return one.row.pid == link.pid &&
                       std::abs(one.row.startUnixNs - link.startUnixNs) < kLongestAdmission;
            });
            if (!isOfThisRun) throw Error("it is from another run");
            append(std::move(listing), processes_[index].parent);
        } catch (const Error& error) {
            notices_.push_back(fmt::format("The capture of rank {}, {}, is left out: {}.",
                                           link.rank, link.file, error.what()));
        }
    }
}

void ProcessList::addChildrenBeside(const std::filesystem::path& file) {
    const std::optional<protocol::Process> first = openingOf(*processes_.front().stream);
    if (!first || first->pid == 0 || first->origin >= protocol::Origin::Import) return;
    const std::string prefix = file.stem().string() + '.';
    std::multimap<std::int64_t, std::pair<JobListing, std::uint32_t>> byStart;
    std::error_code unlisted;
    for (const auto& entry :
         std::filesystem::directory_iterator(absolute(file).parent_path(), unlisted)) {
        const std::string name = entry.path().filename();
        if (!name.starts_with(prefix) || std::isdigit(name[prefix.size()]) == 0 ||
            !name.ends_with(".tide") || !entry.is_regular_file(unlisted))
            continue;
        try {
            JobListing listing = listJob(entry.path());
            if (listing.isJobFile) continue;
            const auto child = openingOf(*listing.processes.front().stream);
            if (child && name.starts_with(fmt::format("{}{}.", prefix, child->pid)) &&
                child->host == first->host &&
                (child->startUnixNs >= first->startUnixNs || child->pid == first->pid))
                byStart.emplace(child->startUnixNs,
                                std::pair(std::move(listing), child->forkedFrom));
        } catch (const Error& error) {
            if (notices_.empty())
                notices_.push_back(fmt::format("A child's capture is left out: {}.", error.what()));
        }
    }
    std::unordered_map<std::uint32_t, std::size_t> byPid;
    for (auto& [start, child] : byStart) {
        const std::size_t index = append(std::move(child.first), byPid[child.second]);
        processes_[index].row.isFirst = false;
        byPid[processes_[index].row.pid] = index;
    }
}

void ProcessList::completeRows() {
    for (std::size_t index = 0; index < processes_.size(); ++index) {
        ListedProcess& process = processes_[index];
        const bool hasFigures =
            process.row.state != JobProcess::State::Running && process.row.duration != 0;
        if (process.stream && !hasFigures) takeFigures(process.row, *open(index));
    }
    if (startUnixNs_ == 0) startUnixNs_ = processes_[main_].row.startUnixNs;
}

void ProcessList::keepOnly(const std::function<bool(const ListedProcess&)>& isWanted) {
    std::vector<ListedProcess> kept;
    // Of each process, or else of its nearest ancestor that is kept.
    std::vector<std::optional<std::size_t>> places(processes_.size());
    for (std::size_t index = 0; index < processes_.size(); ++index) {
        ListedProcess& process = processes_[index];
        places[index] = places[process.parent];
        if (!isWanted(process) && (index != main_ || isNarrowed_)) continue;
        process.parent = places[index].value_or(kept.size());
        places[index] = kept.size();
        kept.push_back(std::move(process));
    }
    processes_ = std::move(kept);
    main_ = isNarrowed_ ? largestFirst().front() : *places[main_];
    open_ = std::make_unique<OpenCaptures>();
}

void ProcessList::narrowTo(const std::string& words) {
    const std::optional<std::uint64_t> pid = parseWholeNumber(words);
    const auto isNamed = [&](const ListedProcess& process) {
        const std::string& name = process.row.name;
        return pid ? process.row.pid == *pid
                   : name == words || name.starts_with(words + ' ') ||
                         name.starts_with(words + ':');
    };
    const auto hasWords = [&](const ListedProcess& process) {
        return !pid && process.row.name.find(words) != std::string::npos;
    };
    for (const std::function<bool(const ListedProcess&)>& matches :
         std::initializer_list<std::function<bool(const ListedProcess&)>>{isNamed, hasWords}) {
        const auto found = std::ranges::find_if(processes_, matches);
        if (found == processes_.end()) continue;
        if (std::ranges::none_of(processes_, [&](const ListedProcess& process) {
                return matches(process) && process.stream;
            }))
            throw Error(found->title() + " has no recorded allocations");
        isNarrowed_ = true;
        residentPeak_.reset();
        if (!matches(processes_[main_]))
            for (const protocol::Notice& notice : overviewOf(*open(main_)).notices)
                if (notice.kind == protocol::NoticeKind::Missed) notices_.push_back(notice.text);
        // A process that was missed may be one of those that are asked for, unless it is named.
        std::erase_if(notices_, [&](const std::string& notice) {
            const std::size_t end = notice.find(" was not recorded: ");
            return pid ||
                   (end != std::string::npos && notice.rfind(words, end) == std::string::npos &&
                    notice.rfind("a program", end) == std::string::npos);
        });
        return keepOnly(matches);
    }
    constexpr std::size_t kNamesTold = 8;
    std::vector<std::string> names;
    for (const std::size_t index : largestFirst()) {
        const std::string name = pid ? processes_[index].title() : processes_[index].row.name;
        if (std::ranges::count(names, name) != 0) continue;
        names.push_back(names.size() < kNamesTold ? name : "...");
        if (names.size() > kNamesTold) break;
    }
    throw Error(fmt::format("this capture has no process \"{}\"; it has {}", words,
                            fmt::join(names, ", ")));
}

std::vector<std::size_t> ProcessList::largestFirst() const {
    std::vector<std::size_t> order;
    for (std::size_t index = 0; index < processes_.size(); ++index)
        if (processes_[index].stream) order.push_back(index);
    std::ranges::stable_sort(order, std::greater{},
                             [this](std::size_t index) { return processes_[index].size(); });
    return order;
}

CapturePtr ProcessList::open(std::size_t index) const {
    constexpr std::size_t kKeptOpen = 8;
    std::unique_lock lock(open_->mutex);
    if (index == main_ && open_->main) return open_->main;
    for (const auto& [place, capture] : open_->recent)
        if (place == index) return capture;
    lock.unlock();
    CapturePtr capture = loader_(processes_[index].stream.value());
    lock.lock();
    if (index == main_) return open_->main = capture;
    open_->recent.emplace_front(index, capture);
    open_->recent.resize(std::min(open_->recent.size(), kKeptOpen));
    return capture;
}

Time ProcessList::offsetOf(std::size_t index) const {
    const Time offset = std::max<Time>(processes_[index].row.startUnixNs - startUnixNs_, 0);
    return offset - offset % protocol::kBlockTimeStep;
}

Time ProcessList::end() const {
    Time last = 0;
    for (std::size_t index = 0; index < processes_.size(); ++index)
        last = std::max(last, offsetOf(index) + processes_[index].row.duration);
    return last;
}

}  // namespace tidemark::server
