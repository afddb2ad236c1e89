// Follows the resident memory of a job's processes together, with each page counted once.
//
// The kernel's figure for that is the sum of PSS, which takes it milliseconds for each GiB. So the
// sum is read within a budget, and is carried forward by the change in each process's RSS. A page
// that a child copies changes no RSS, and counts from the next reading.
#pragma once

#include <map>
#include <thread>

#include "client/collector/procfs.hpp"
#include "protocol/resident.hpp"
#include "server/host/run/job_entry.hpp"

namespace tidemark::server {

// Any thread may use it. The peak of each file's processes goes into that file, and the first file
// gets that of all.
class JobResident {
public:
    // The first file comes first. One that is known already is passed over.
    void addFile(const std::shared_ptr<CaptureWriter>& file);
    // A process counts from its first note, until it is removed.
    void note(const JobEntryPtr& process, const client::procfs::Resident& kernel,
              const protocol::ResidentSample& parts, bool isForked);
    // For one that stands still before its end.
    void lookBeforeEndOf(const JobEntryPtr& process);
    // `peak` is its own, which may have come between two notes.
    void remove(const JobEntryPtr& process, const protocol::ResidentBreakdown& peak,
                std::int64_t peakUnixNs);

private:
    using Clock = std::chrono::steady_clock;

    struct Member {
        std::uint32_t pid = 0;
        // Its RSS. These three leave out Tidemark's own memory, but for its code.
        std::int64_t anonymousBytes = 0;
        std::int64_t fileBytes = 0;
        std::int64_t sharedBytes = 0;
        std::int64_t ownAnonymousBytes = 0;
        std::int64_t ringBytes = 0;
        // Its PSS at the last reading, with its unrecorded descendants', less its anonymous bytes.
        std::int64_t offset = 0;

        std::int64_t estimate() const { return std::max<std::int64_t>(0, anonymousBytes + offset); }
    };
    // Processes mostly have the same files and shared memory, so the largest stands for all.
    struct Common {
        std::int64_t fileBytes = 0;
        std::int64_t sharedBytes = 0;
    };
    struct Group {
        std::shared_ptr<CaptureWriter> file;
        Common atReading;
        std::uint64_t peakBytes = 0;
    };

    // All but the first two need the mutex.
    void watch(const std::stop_token& stop);
    void readKernel();
    bool isIn(const Group& group, const JobEntry& process) const;
    Common commonOf(const Group& group) const;
    void followPeaks();
    bool mayRead(double shareOfAge) const;

    std::mutex readingMutex_;  // comes before the other
    std::mutex mutex_;
    std::map<JobEntryPtr, Member> members_;
    std::vector<Group> groups_;       // the first file's, and then the ranks'
    std::uint64_t changedBytes_ = 0;  // since the last reading
    std::uint64_t totalBytes_ = 0;
    const Clock::time_point start_ = Clock::now();
    Clock::time_point followDue_;
    Clock::duration spent_{};
    std::jthread watcher_;
};

}  // namespace tidemark::server
