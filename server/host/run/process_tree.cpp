#include "server/host/run/process_tree.hpp"

#include <unistd.h>

#include <filesystem>

#include "client/collector/procfs.hpp"
#include "client/system/clock.hpp"
#include "server/host/run/ranks.hpp"

namespace tidemark::server {

using protocol::JobProcess;

void ProcessTree::drop(JobEntry& entry) {
    entry.change([](JobProcess& row) { row.state = JobProcess::State::Dropped; });
}

bool ProcessTree::includes(std::uint32_t pid) const {
    const auto adopter = static_cast<std::uint32_t>(getpid());
    while (pid > 1 && !isFirst(pid) && pid != adopter) pid = client::procfs::parentOf(pid);
    return isFirst(pid) || pid == adopter;
}

// An orphan hangs from the first process.
ProcessTree::Node ProcessTree::nearestAncestor(std::uint32_t parent) {
    for (; parent > 1 && !isFirst(parent); parent = client::procfs::parentOf(parent))
        if (const auto found = nodes_.find(parent);
            found != nodes_.end() && !found->second.hasEnded)
            return found->second;
    if (!firstNode_.entry) addFirst();
    return firstNode_;
}

JobEntryPtr ProcessTree::addBelow(const JobEntryPtr& parent, JobFiles::FilePtr file,
                                  JobProcess row) {
    if (parent && parent->file() == file) {
        parent->publish();
        row.parent = parent->stream();
    }
    row.startUnixNs = client::readClock(CLOCK_REALTIME);
    return std::make_shared<JobEntry>(std::move(file), std::move(row));
}

JobEntryPtr ProcessTree::addFirst() {
    client::Settings settings = settings_;
    settings.holdsRank = false;
    settings.nameByRank = settings.rank.number >= 0 && !settings.rank.isAlone;
    JobFiles::FilePtr file = files_.first();
    if (!firstNode_.entry) file = files_.forFirstProcess(settings, first_);
    if (firstNode_.entry) drop(*firstNode_.entry);
    firstNode_ = {addBelow(nullptr, std::move(file), {.pid = first_, .isFirst = true})};
    return firstNode_.entry;
}

JobEntryPtr ProcessTree::add(std::uint32_t pid, client::Settings& settings) {
    const bool isFirst = this->isFirst(pid);
    const Node above = isFirst ? Node() : nearestAncestor(client::procfs::parentOf(pid));
    // An attached process has no other ranks beside it, so its file has the name that was asked
    // for.
    if (isFirstAttached_)
        settings.holdsRank = false;
    else
        findRankOf(pid, isFirst, above.rank, settings);
    Node node{.rank = settings.holdsRank ? settings.rank : above.rank};
    JobProcess row{.pid = pid, .rank = settings.holdsRank ? settings.rank.number : -1};
    row.isFirst = isFirst;
    JobFiles::FilePtr file = isFirst              ? files_.forFirstProcess(settings, pid)
                             : settings.holdsRank ? files_.forRank(settings, pid, row.isFirst)
                                                  : above.entry->file();
    node.entry = addBelow(above.entry, file, row);
    if (row.isFirst && !isFirst && file && files_.first()) {
        row = {.pid = pid,
               .hasEvents = false,
               .file = std::filesystem::path(file->path()).filename(),
               .rank = row.rank};
        addBelow(above.entry, files_.first(), row)->publish();
    }
    if (isFirst && firstNode_.entry && !nodes_.contains(pid)) drop(*firstNode_.entry);
    if (isFirst) firstNode_ = node;
    return (nodes_[pid] = std::move(node)).entry;
}

// A parent may wait for its child long after the end, but then the status has been read already.
void ProcessTree::noteEnd(std::uint32_t pid) {
    constexpr std::size_t kMostRemembered = 4096;
    if (const auto node = nodes_.find(pid); node != nodes_.end()) node->second.hasEnded = true;
    ended_.push_back(pid);
    if (ended_.size() <= kMostRemembered) return;
    if (const auto old = nodes_.find(ended_.front()); old != nodes_.end() && old->second.hasEnded)
        nodes_.erase(old);
    ended_.pop_front();
}

void ProcessTree::noteStatus(std::uint32_t pid, std::uint32_t parent, int waitStatus,
                             std::string name) {
    if (const auto node = nodes_.extract(pid)) {
        if (node.mapped().entry->row().waitStatus == protocol::kUnknownStatus)
            node.mapped().entry->change([&](JobProcess& row) { row.waitStatus = waitStatus; });
        return;
    }
    const auto known = nodes_.find(parent);
    const JobEntryPtr above =
        known != nodes_.end() ? known->second.entry : nearestAncestor(parent).entry;
    addBelow(above, above->file(),
             {.pid = pid,
              .hasEvents = false,
              .name = name.empty() ? above->row().name : std::move(name),
              .state = JobProcess::State::Ended,
              .waitStatus = waitStatus})
        ->publish();
}

}  // namespace tidemark::server
