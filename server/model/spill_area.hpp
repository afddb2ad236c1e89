// Lets a table that keeps growing move to disk.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tidemark::server {

// Memory that is filled once, from the front. Its full part moves to a scratch file and stays
// readable at the same addresses, so an index that grows for weeks does not stay resident. With no
// room on the disk, it stays in memory.
class SpillArea {
public:
    explicit SpillArea(std::size_t bytes);
    SpillArea(const SpillArea&) = delete;
    ~SpillArea();

    // Its change over a call tells what that call has put on disk. A call that gives work to
    // another thread adds that thread's bytes to its own.
    static std::uint64_t& bytesSpilledByThisThread();

    void* data() const { return data_; }
    // The first `bytes` will not change again. Other threads may be reading them.
    void settle(std::size_t bytes) {
        while (settled_ + kPieceBytes <= bytes) spillPiece();
    }

    // Gives back the memory of the pages on disk that have been read.
    void releasePages() const;

private:
    static constexpr std::size_t kPieceBytes = std::size_t{256} << 10;

    void spillPiece();

    std::uint8_t* data_;
    std::size_t bytes_;
    std::uint64_t offset_;  // in the file
    std::size_t settled_ = 0;
    std::size_t spilled_ = 0;
};

}  // namespace tidemark::server
