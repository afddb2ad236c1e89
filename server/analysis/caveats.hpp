// What a reader must know to take a capture's figures rightly: the same sentences in the text
// report, the JSON, the viewer and the summary of a run.
#pragma once

#include <string_view>

#include "server/query/holders.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {

struct Caveat {
    std::string_view kind;  // a fixed word, such as "sampled"; docs/reference/json.md lists them
    std::string text;       // one or two sentences
    bool warns = true;      // false if it only explains
};

// The kind that explains the difference from `top`.
inline constexpr std::string_view kResidentCaveat = "resident";

// The kind that says what an imported file does not tell.
inline constexpr std::string_view kUnknownsCaveat = "unknowns";

// Warnings first. It is cheap.
std::vector<Caveat> caveatsOf(const Capture& capture);

// Whether the scope's figures include a sampled pool's. Such a figure is shown with a leading "~".
bool isEstimate(const Overview& overview, const Scope& scope = {});
bool isEstimate(const Overview& overview, const HolderGroup& group);

// The highest values of the counters that `tidemark run` plots.
struct ResidentMemory {
    std::uint64_t anonymousBytes = 0;
    std::uint64_t fileBytes = 0;
    std::uint64_t mappedFileBytes = 0;
    std::uint64_t reservedBytes = 0;
    std::uint64_t limitBytes = 0;  // 0 if there is none
};

std::optional<ResidentMemory> peakResidentMemory(const Capture& capture);

}  // namespace tidemark::server
