// Gives each process of a run its entry in the job's files, below that of its parent.
#pragma once

#include <deque>
#include <unordered_map>

#include "server/host/run/job_files.hpp"

namespace tidemark::server {

// For one thread.
class ProcessTree {
public:
    ProcessTree(const client::Settings& settings, JobFiles& files)
        : settings_(settings), files_(files) {}

    // This comes before all other calls.
    void setFirst(std::uint32_t pid, bool isAttached) {
        first_ = pid;
        isFirstAttached_ = isAttached;
    }
    bool isFirstAttached() const { return isFirstAttached_; }
    std::uint32_t first() const { return first_; }
    bool isFirst(std::uint32_t pid) const { return pid == first_ && !isFirstReaped_; }
    // A later process may get its pid.
    void noteFirstReaped() {
        isFirstReaped_ = true;
        nodes_.erase(first_);
    }
    // Whether the process, or one of its ancestors, is the run's.
    bool includes(std::uint32_t pid) const;

    // For a process that begins a program. It fills in the rank in `settings`. Throws Error.
    JobEntryPtr add(std::uint32_t pid, client::Settings& settings);
    // For a first process that is not recorded. It takes the place of any earlier entry.
    JobEntryPtr addFirst();
    // Its pid is free for another process once noteStatus() has been called too.
    void noteEnd(std::uint32_t pid);
    // From whoever has waited for the process. One that was never recorded gets a row now, with
    // `name` or else its parent's.
    void noteStatus(std::uint32_t pid, std::uint32_t parent, int waitStatus, std::string name);

private:
    struct Node {
        JobEntryPtr entry;
        client::Rank rank;  // that it or an ancestor holds
        bool hasEnded = false;
    };

    static void drop(JobEntry& entry);
    Node nearestAncestor(std::uint32_t parent);
    static JobEntryPtr addBelow(const JobEntryPtr& parent, JobFiles::FilePtr file,
                                protocol::JobProcess row);

    const client::Settings& settings_;
    JobFiles& files_;
    std::uint32_t first_ = 0;
    bool isFirstAttached_ = false;
    bool isFirstReaped_ = false;
    Node firstNode_;
    std::unordered_map<std::uint32_t, Node> nodes_;  // by pid
    std::deque<std::uint32_t> ended_;
};

}  // namespace tidemark::server
