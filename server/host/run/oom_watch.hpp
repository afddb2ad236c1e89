// Tells a kill by the kernel's OOM killer from any other SIGKILL. The kernel counts its kills, in
// each control group and for the machine, but does not say whom it killed. So a process is taken
// for a victim if the count rose just before its death, and no other death has explained that.
#pragma once

#include <chrono>
#include <map>

#include "server/host/run/memory_group.hpp"

namespace tidemark::server {

struct OomKill {
    std::uint64_t limitBytes = 0;  // 0 if its control group has none
};

// For one thread.
class OomWatch {
public:
    static constexpr std::chrono::milliseconds kRest{200};

    // `root` is as for MemoryGroup.
    explicit OomWatch(std::string root = "") : root_(std::move(root)) {}

    // Returns the process's memory limit, or 0 if it has none.
    std::uint64_t watch(std::uint32_t pid);
    // Call this about every kRest, so that an old kill is not blamed for a new death.
    void look();
    // Stops watching a process. If it `mayBeKilled`, this returns whether the OOM killer did that.
    std::optional<OomKill> noteEnd(std::uint32_t pid, bool mayBeKilled);

private:
    struct Group {
        MemoryGroup files;
        bool hasOwnCount = files.oomKills().has_value();  // or else the machine's is read
        std::uint64_t kills = 0;                          // at the last reading
        std::uint64_t explained = 0;  // the kills up to this count have their victims
    };
    struct Watched {
        std::string membership;
        // The counts at the last two looks that found the process alive. The kernel counts a kill
        // before it sends the signal, so the later one may include the process's own.
        std::uint64_t earlierKills = 0;
        std::uint64_t laterKills = 0;
    };

    void join(Watched& process, std::string membership);
    void readKills(Group& group) const;
    bool isDying(std::uint32_t pid) const;

    std::string root_;
    std::map<std::string, Group> groups_;  // by membership
    std::map<std::uint32_t, Watched> processes_;
};

}  // namespace tidemark::server
