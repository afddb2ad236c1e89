// Following a block through its accesses is slow, so of very many only the largest are followed.
#pragma once

#include "server/query/scan.hpp"

namespace tidemark::server {

class BlockBudget {
public:
    static constexpr std::uint64_t kBlocks = 300'000;

    explicit BlockBudget(const Capture& capture);

    // Asked once for each block of the pools that have accesses.
    bool admits(const BlockEvent& event);
    // A sentence, if any block was refused.
    std::optional<std::string> caveat() const;

private:
    std::uint64_t bits_ = 0;        // in the smallest sizes that are followed at all
    std::uint64_t left_ = kBlocks;  // for blocks of those sizes
    std::uint64_t refused_ = 0;
};

}  // namespace tidemark::server
