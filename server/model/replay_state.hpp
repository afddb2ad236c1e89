// What a replay of events carries along, besides the live blocks.
#pragma once

#include <unordered_map>

#include "server/model/archive.hpp"
#include "server/model/block.hpp"
#include "server/model/events.hpp"

namespace tidemark::server {

// For the live blocks that continue another: when the first of their line was allocated.
class Origins {
public:
    Time of(const Block& block) const {
        if (starts_.empty()) return block.start;
        const auto found = starts_.find(block.id);
        return found != starts_.end() ? found->second : block.start;
    }

    void transfer(Archive& archive) {
        std::vector<std::pair<BlockId, Time>> starts(starts_.begin(), starts_.end());
        archive(starts);
        if (archive.isLoading()) starts_ = {starts.begin(), starts.end()};
    }

private:
    friend class BlockTracker;
    std::unordered_map<BlockId, Time> starts_;
};

// What a replay needs besides the live blocks. It grows with those, at most.
struct ReplayState {
    std::vector<std::pair<ThreadIndex, BlockId>> newestBlocks;
    Origins origins;
    BlockEvent lastFree;    // its site is 0 if that is not the last event
    bool afterGap = false;  // the last event is not known
};

}  // namespace tidemark::server
