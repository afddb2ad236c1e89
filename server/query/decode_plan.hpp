// Chooses the chunks to decode for summaries that lie across columns. If it cannot afford them all,
// it takes those whose summaries would look worst; the rest are at most a column off.
#pragma once

#include <map>

#include "server/model/chunk_reader.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {

class DecodePlan {
public:
    explicit DecodePlan(const Columns& columns) : columns_(columns) {}

    void want(std::uint32_t chunk, const ChunkRef& ref, const TimeRange& summary);
    // `budget` is in units of ChunkRef::cost().
    void settle(std::uint64_t budget);
    bool includes(std::uint32_t chunk) const { return wishes_.contains(chunk); }

private:
    struct Wish {
        std::uint64_t cost = 0;
        int blur = 0;  // in columns
    };

    const Columns& columns_;
    std::map<std::uint32_t, Wish> wishes_;
};

}  // namespace tidemark::server
