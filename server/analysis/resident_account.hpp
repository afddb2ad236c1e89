// What a capture says of resident memory, and how that compares with its recorded blocks. The
// reports, the viewer and the summary of a run all take their figures and sentences from here.
#pragma once

#include "server/query/resident.hpp"

namespace tidemark::server {

// Resident memory at one time.
struct ResidentState {
    ResidentState() = default;
    explicit ResidentState(const ResidentBreakdown& breakdown);
    // A sample has no names. It takes that of the opaque heap from `like`, if that has only one.
    ResidentState(const ResidentSample& sample, const BreakdownPtr& like);

    std::uint64_t bytesOf(ResidentKind kind) const;
    // Those of its part with the kind and the name of `part`.
    std::uint64_t bytesLike(const protocol::ResidentPart& part) const;

    Time time = 0;
    bool isEstimate = false;  // the parts are; the total is the kernel's
    std::uint64_t bytes = 0;
    std::uint64_t ownBytes = 0;  // Tidemark's, which `bytes` leaves out
    std::uint64_t swapBytes = 0;
    // Largest first, and each with its name. They add up to `bytes`. Only "unexplained", which is
    // always there, can have no bytes.
    std::vector<protocol::ResidentPart> parts;
};

struct ResidentAccount {
    ResidentState peak;
    ResidentState last;
    std::optional<ResidentState> mostFree;  // if the allocator kept much free memory for some time
    std::uint64_t limitBytes = 0;           // 0 if there is none
    std::uint64_t recordedPeakBytes = 0;    // of the host's blocks
    bool hasBlocks = true;                  // false if none could be recorded
    bool wasOomKilled = false;
    // The capture has no end, and stops near the limit. So does that of a running program.
    bool stopsNearLimit = false;

    // Whether the recorded blocks alone would give a wrong idea of resident memory.
    bool differsMuch() const;
    // One or two sentences on what makes the difference.
    std::string explainDifference() const;
    // For `stopsNearLimit`, once it is known that the capture was cut short.
    std::string explainLikelyKill() const;
};

// Nothing if resident memory was not broken down. It is cheap.
std::optional<ResidentAccount> residentAccountOf(const Capture& capture);

// Whether blocks could not be recorded at all, as in a statically linked program.
bool hasOnlyResidentMemory(const Capture& capture);

// "code and files (6.10 MiB), live blocks (1.20 MiB) and other parts (300 KiB)"
std::string listParts(const ResidentState& state);

// Each part that any of the states has, in the order of the most that it has in one of them.
std::vector<protocol::ResidentPart> partsOfAll(const std::vector<const ResidentState*>& states);

}  // namespace tidemark::server
