// Writes what a device's driver reports, beside what the recorded blocks add up to at that moment.
#pragma once

#include "client/stream/blocks_by_address.hpp"

namespace tidemark::client {

class DeviceReports {
public:
    DeviceReports(BlocksByAddress& blocks, const Dictionary& dictionary, StreamWriter& stream)
        : blocks_(blocks), dictionary_(dictionary), stream_(stream) {}

    // An allocation of `size` bytes has failed.
    void writeFailure(const BlockEvent& event, std::uint64_t size, DevicePayload device);
    void writeSnapshot(protocol::Time time, std::int32_t device, DevicePayload memory);

private:
    BlocksByAddress& blocks_;
    const Dictionary& dictionary_;
    StreamWriter& stream_;
};

}  // namespace tidemark::client
