// The table of a job's processes. `tidemark run` saves all the processes of a run in one file, each
// as a stream with a number of its own, and adds Job chunks that say which process a stream is.
//
// A file is a job's if its second chunk is a Job chunk. Those chunks carry the stream number 0 and
// the sequence number 0. They hold changes: a row replaces the earlier row of the same stream, and
// a peak replaces the earlier peak. Times are nanoseconds since the Unix epoch, since each stream
// has a clock of its own.
#pragma once

#include <string>

#include "protocol/protocol.hpp"

namespace tidemark::protocol {

inline constexpr std::int32_t kUnknownStatus = -1;

// One program that a process has run. A call of exec begins a new one.
struct JobProcess {
    enum class State : std::uint8_t {
        Running,
        Ended,
        Replaced,  // by another program, through exec
        Dropped,   // likewise, and it had done so little that readers leave it out
        LeftRunning,
    };

    StreamId stream = 0;
    std::uint32_t pid = 0;
    // The stream of the nearest ancestor that is in this file. The first process has its own.
    StreamId parent = 0;
    bool isFirst = false;  // it has the pid that the file was begun for
    // False for a process that is known only by its end, and for one whose events are in `file`.
    bool hasEvents = true;
    std::string file;  // the name of a rank's own capture, in the same folder
    std::string name;  // for people: "nginx: worker process", "python3 train.py"
    std::int32_t rank = -1;
    State state = State::Running;
    std::int32_t waitStatus = kUnknownStatus;  // as from waitpid()
    std::int64_t startUnixNs = 0;

    // The rest is known once it is not Running. It lets a reader choose which streams to open.
    Time duration = 0;
    std::uint64_t allocations = 0;
    std::uint64_t peakBytes = 0;
    std::uint64_t residentPeakBytes = 0;
    // No less than its leaks: what the scan found lost, and the live blocks that no scan judges.
    std::uint64_t mostLeakedBytes = 0;
    bool mayHaveLeaks = false;  // lost mappings can have no bytes
    bool hasWarnings = false;   // it is incomplete, was killed, or has notices or failures

    std::int64_t endUnixNs() const { return startUnixNs + duration; }
};

// The most that the job's processes had resident together. Each page counts once, as in the sum of
// the kernel's PSS, and Tidemark's own pages are left out.
struct JobPeak {
    std::int64_t unixNs = 0;
    std::uint64_t residentBytes = 0;
};

// A process's part of that peak.
struct JobShare {
    StreamId stream = 0;
    std::uint64_t residentBytes = 0;
};

// What no stream tells, such as a child that could not be recorded.
struct JobNotice {
    std::string text;
};

// The processes that had ended, and were dropped to keep the file within a size.
struct JobTrimming {
    std::uint64_t processes = 0;
};

struct JobChanges {
    std::vector<JobProcess> processes;
    std::vector<JobPeak> peak;  // at most one; the shares are its
    std::vector<JobShare> shares;
    std::vector<JobNotice> notices;
    std::vector<JobTrimming> trimming;  // at most one
};

}  // namespace tidemark::protocol
