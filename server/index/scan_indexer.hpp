// Joins the parts of pointer scans, checks them, and keeps the scans in the Capture.
#pragma once

#include "server/model/capture.hpp"

namespace tidemark::server {

// A scan that breaks the format is kept as one that failed. It then judges no block, and the rest
// of the capture stays whole.
class ScanIndexer {
public:
    explicit ScanIndexer(Capture& capture) : capture_(capture) {}

    // `offset` is where the chunk lies in the stream.
    void add(protocol::HeapScan part, std::uint64_t offset);
    // No more parts of the scan that is being read can follow.
    void breakOff();

private:
    void join(protocol::HeapScan part, std::uint64_t offset);
    void keepAsDamaged(std::string_view cause);
    void keep();

    Capture& capture_;
    std::optional<PointerScan> open_;  // its `info.part` is the part that comes next
    std::uint64_t openBytes_ = 0;
};

}  // namespace tidemark::server
