#include "server/host/run/oom_watch.hpp"

#include <algorithm>
#include <csignal>
#include <set>
#include <utility>

#include "client/collector/procfs.hpp"

namespace tidemark::server {

std::uint64_t OomWatch::watch(std::uint32_t pid) {
    Watched& process = processes_[pid];
    join(process, MemoryGroup::membershipOf(pid, root_));
    return groups_.at(process.membership).files.limitBytes();
}

void OomWatch::join(Watched& process, std::string membership) {
    auto group = groups_.find(membership);
    if (group == groups_.end())
        group = groups_.emplace(membership, Group{MemoryGroup(membership, root_)}).first;
    readKills(group->second);
    process = {std::move(membership), group->second.kills, group->second.kills};
}

void OomWatch::readKills(Group& group) const {
    const std::optional<std::uint64_t> kills =
        group.hasOwnCount ? group.files.oomKills() : oomKillsOfMachine(root_);
    group.kills = kills.value_or(group.kills);
}

// A large process takes a while to die, and its signal stays pending until it is reaped.
bool OomWatch::isDying(std::uint32_t pid) const {
    constexpr std::string_view kPending = "\nShdPnd:";
    const std::string status =
        client::procfs::readFile(root_ + "/proc/" + std::to_string(pid) + "/status");
    const std::size_t at = status.find(kPending);
    if (at == std::string::npos) return true;
    return (std::strtoull(&status[at + kPending.size()], nullptr, 16) >> (SIGKILL - 1) & 1) != 0;
}

void OomWatch::look() {
    std::set<std::string> inUse;
    for (auto& [pid, process] : processes_) {
        Group& group = groups_.at(process.membership);
        if (inUse.insert(process.membership).second) readKills(group);
        std::string membership = MemoryGroup::membershipOf(pid, root_);
        const bool hasMoved = membership != process.membership;
        if ((!hasMoved && group.kills == process.earlierKills) || isDying(pid)) continue;
        if (hasMoved)
            join(process, *inUse.insert(std::move(membership)).first);
        else
            process.earlierKills = std::exchange(process.laterKills, group.kills);
    }
    std::erase_if(groups_, [&](const auto& group) { return !inUse.contains(group.first); });
}

std::optional<OomKill> OomWatch::noteEnd(std::uint32_t pid, bool mayBeKilled) {
    const auto process = processes_.extract(pid);
    if (!process || !mayBeKilled) return std::nullopt;
    Group& group = groups_.at(process.mapped().membership);
    readKills(group);
    const std::uint64_t explained = std::max(group.explained, process.mapped().earlierKills);
    if (group.kills <= explained) return std::nullopt;
    group.explained = explained + 1;
    return OomKill{group.files.limitBytes()};
}

}  // namespace tidemark::server
