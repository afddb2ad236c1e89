// The short way through a file. Its last checkpoint and what follows give exact totals, peaks,
// leaks and the outline of its curves, in a time that does not depend on the length of the run.
#pragma once

#include <functional>

#include "server/model/types.hpp"
#include "server/source/session/capture_file.hpp"
#include "server/source/session/chunk_scanner.hpp"

namespace tidemark::server {

class LastCheckpointReader {
public:
    // Sites and stacks are numbered in the order of their definitions. To get the numbers that a
    // reader of the whole file gives them, the definitions before the checkpoint are read too.
    enum class Ids { Any, AsInWholeFile };

    // Reads only the headers of chunks, up to the first damaged one.
    explicit LastCheckpointReader(const CaptureFile& file, Ids ids = Ids::Any,
                                  const std::stop_token& stop = {});

    std::uint64_t skippedBytes() const;
    // Gives `store` the chunks on the way, and shows each to `visit`.
    void follow(Store& store, const std::function<void(const ScannedChunk&)>& visit) const;

private:
    const CaptureFile& file_;
    // The chunks that are read though they come before the checkpoint, by offset.
    std::vector<std::pair<std::uint64_t, protocol::ChunkHeader>> earlier_;
    std::uint64_t checkpoint_ = protocol::kPreambleBytes;
    std::uint64_t bytesBefore_ = 0;  // of the stream, before the checkpoint
};

// The state at the end, with a gap in place of the detail before the last checkpoint.
CapturePtr readFromLastCheckpoint(const StreamInFile& stream);

}  // namespace tidemark::server
