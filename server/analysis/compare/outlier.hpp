// Finds the process of a job that needs more memory than its peers, and what it needs it for.
#pragma once

#include "server/analysis/compare/difference.hpp"
#include "server/analysis/compare/job.hpp"

namespace tidemark::server {

// The member whose peak stands out above those of its peers.
struct Outlier {
    std::size_t member = 0;
    std::size_t typical = 0;  // the peer with the median peak
    Difference holders;       // from the typical member's peak to the outlier's
    std::string message;      // "rank 3 peaks at 9.10 GiB on its device, 2.00 GiB above rank 1"
};

// Nothing if the peaks are alike.
std::optional<Outlier> findOutlier(const Job& job, const std::stop_token& stop = {});

}  // namespace tidemark::server
