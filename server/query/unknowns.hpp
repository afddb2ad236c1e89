// The questions that an imported file cannot answer. See protocol::Unknowns.
#pragma once

#include "server/query/holders.hpp"

namespace tidemark::server {

// A sentence on why the blocks of `set` cannot be listed, or nothing if they can.
inline std::string_view whyUnknown(const protocol::Process& process, const BlockSet& set) {
    using enum BlockSet::Kind;
    if (set.kind == LiveAtEnd || set.kind == LiveAtPeak || set.kind == LiveAtTime) return {};
    const bool isOneInstant = process.timeUnit == protocol::TimeUnit::None;
    if (set.kind == Allocated || (set.kind == AllocatedInRange && !isOneInstant))
        return process.unknown.turnover ? "The file does not tell how much was allocated in all."
                                        : "";
    return process.unknown.lifetimes
               ? "The file does not tell when each block was allocated and freed."
               : "";
}

}  // namespace tidemark::server
