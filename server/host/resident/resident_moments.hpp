// Chooses the moments of a run whose resident memory is told in full: the peak, the latest, and
// the one at which the allocator kept the most free memory.
#pragma once

#include <memory>

#include "server/host/resident/resident_estimate.hpp"

namespace tidemark::server {

class ResidentMoments {
public:
    // A count at which much was free. The collector keeps the sites of its pins while `sites`
    // lives.
    struct FreeState {
        protocol::ResidentBreakdown breakdown;
        std::shared_ptr<const client::LiveSites> sites;
    };

    // In the order of time. `count` is the one that the estimate was made from.
    void add(const ResidentReading& reading, const ResidentEstimate& estimate,
             const ResidentCount& count);
    // A new count may be nearer to the peak than the one before it was.
    void refinePeak(const ResidentCount& count);
    // It comes after the add() of the same count, and is kept only if the state lasts.
    void proposeFree(FreeState state);
    // What follows is exit handlers and scans, in which no state lasts.
    void beginExit() { isExiting_ = true; }

    protocol::ResidentBreakdown peak() const;
    protocol::ResidentBreakdown last() const { return last_.breakdown(); }
    const std::optional<FreeState>& mostFree() const { return mostFree_; }

private:
    struct Moment {
        ResidentReading reading;
        ResidentEstimate estimate;
        std::vector<protocol::ResidentPart> heaps;

        protocol::ResidentBreakdown breakdown() const;
    };
    // Free bytes are followed in steps of a sixteenth of a doubling.
    static constexpr std::size_t kLevelsPerDoubling = 16;

    static std::size_t levelOf(std::uint64_t bytes);
    void followPeak();
    void creditLateMappings();
    void followFree(const ResidentReading& before);
    void judgeProposal();

    Moment last_;
    Moment peak_;
    protocol::ResidentSample highest_;

    // This clock stands still while the program only frees, as it does on its way out.
    protocol::Time steadyTime_ = 0;
    bool isExiting_ = false;
    // On that clock, since when the free bytes have been at least at each level.
    std::vector<protocol::Time> freeSince_;
    std::optional<FreeState> proposal_;
    std::optional<FreeState> mostFree_;
    bool isMostFreeLasting_ = false;  // its state has not ended yet
};

}  // namespace tidemark::server
