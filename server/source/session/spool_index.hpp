// Indexes a spool as it grows. While a successor grows too, that gets an index of its own, in step
// with the first. So when the spool drops its old detail, the index and its memory go with it, and
// the next snapshot needs no wait.
#pragma once

#include "server/source/session/file_chunks.hpp"
#include "server/source/session/spool.hpp"

namespace tidemark::server {

// For one thread.
class SpoolIndex {
public:
    // Takes note of how far the files reach. Returns whether old detail was dropped.
    bool follow(const Spool::Extent& extent);
    // Indexes one more chunk. False if none is left.
    bool advance();
    // False while a snapshot would show less than an earlier one.
    bool isPresentable() const;
    Store& store() { return current_->store; }

private:
    struct Reader {
        Reader(Spool::Part extent, const Reader* sibling);
        bool advance();

        Spool::Part part;
        Store store;
        FileIndexer indexer;
        std::uint64_t offset = 0;    // after the last chunk
        std::uint64_t sequence = 0;  // of the last numbered chunk
    };

    std::unique_ptr<Reader> current_;
    std::unique_ptr<Reader> successor_;
    std::uint64_t sequenceAtCut_ = 0;
};

}  // namespace tidemark::server
