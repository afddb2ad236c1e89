// A scan in the shape that exports want: frees with their labels, and gaps in their places.
#pragma once

#include "server/model/capture.hpp"
#include "server/output/export/writers.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {

struct WalkedGap {
    Gap gap;  // never of lost events, which have records of their own
    bool eventsMissing = false;
    const CheckpointRef* checkpoint = nullptr;  // that closed it
    std::uint64_t blockEventsBefore = 0;
};

struct WalkedBlock {
    const BlockEvent& event;
    const Site& site;
    TextIndex freeLabel = 0;
    bool inGap = false;  // it only tells how the last gap changed the live blocks
};

class WalkVisitor {
public:
    virtual ~WalkVisitor() = default;
    virtual void block(const WalkedBlock& block) = 0;
    virtual void event(const Event& /*event*/) {}
    virtual void gap(const WalkedGap& /*gap*/) {}
};

// Also tells the export's progress.
void walk(ProcessExport& process, EventKinds kinds, WalkVisitor& visitor);

}  // namespace tidemark::server
