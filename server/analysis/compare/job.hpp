// Several captures on one wall clock: the ranks of a job, or a program and its workers.
#pragma once

#include "server/query/curves.hpp"

namespace tidemark::server {

struct JobMember {
    CapturePtr capture;
    std::string name;       // "rank 3", else "python3 (pid 4242)"
    std::size_t given = 0;  // its place in the list that was aligned
    Time offset = 0;        // added to a time of its own, gives the job's

    Viewport ownView(Viewport view) const {
        view.range = {view.range.begin - offset, view.range.end - offset};
        return view;
    }
};

struct Job {
    std::vector<JobMember> members;  // by rank, then by start
    std::int64_t startUnixNs = 0;    // the job's time 0
    Time end = 0;
    std::vector<std::string> caveats;  // sentences: other hosts' clocks, incomplete captures
};

// It is cheap, so it can be called again for each snapshot.
Job alignCaptures(const std::vector<CapturePtr>& captures);

// Which memory of each member. Ranks seldom use the same device, so all devices count as one.
enum class JobMemory { Total, Host, Devices };

// The sum of the members' live bytes, in the job's time. `last` is exact; `min` and `max` are
// bounds. A process holds nothing before its start and after its end.
Curve combinedCurve(const Job& job, JobMemory memory, const Viewport& view,
                    const std::stop_token& stop = {});

struct CombinedPeak {
    std::uint64_t bytes = 0;            // the most that the members held at one time
    Time time = 0;                      // the job's
    std::vector<std::uint64_t> shares;  // by member, at that time
    // Equal to `bytes`, unless a gap hides a time at which the sum may have been higher, or there
    // were too many such times to look at.
    std::uint64_t upperBound = 0;
    std::uint64_t sumOfPeaks = 0;
};

// Shared memory that several members have mapped counts once.
CombinedPeak findCombinedPeak(const Job& job, JobMemory memory = JobMemory::Total,
                              const std::stop_token& stop = {});

}  // namespace tidemark::server
