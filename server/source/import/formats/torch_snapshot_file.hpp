// What a PyTorch memory snapshot holds, taken out of its pickle.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/syntax/input.hpp"

namespace tidemark::server::importing {

// A block or a segment.
struct TorchRange {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::uint64_t stream = 0;
    Id stack = 0;
    Id label = 0;
};

struct TorchEntry {
    enum class Action {
        Allocate,
        FreeRequested,
        FreeCompleted,
        SegmentAllocate,
        SegmentFree,
        SegmentMap,
        SegmentUnmap,
        OutOfMemory,
        Mark,  // with the label as its text
        ZoneBegin,
        ZoneEnd,
    };

    Action action = Action::Mark;
    std::int32_t device = 0;
    Time time = 0;     // Unix, or counted from 0 if the snapshot has none
    TorchRange range;  // for OutOfMemory, the address is the device's free bytes
};

// As it was when the snapshot was taken.
struct TorchDevice {
    std::vector<TorchRange> segments;
    std::vector<TorchRange> blocks;  // the allocated ones, with their requested sizes
    bool expandable = false;
};

struct TorchSnapshot {
    std::map<std::int32_t, TorchDevice> devices;  // kHost for pinned memory
    std::vector<TorchEntry> history;              // in order
    bool hasFinalState = false;
    bool hasTimes = true;
};

TorchSnapshot loadTorchSnapshot(Input& input, CaptureBuilder& builder);

}  // namespace tidemark::server::importing
