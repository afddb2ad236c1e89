// Where a stream goes. All calls come from the thread that writes the stream.
#pragma once

#include <memory>

#include "protocol/protocol.hpp"

namespace tidemark::client {

class Sink {
public:
    enum class Part {
        Opening,     // the preamble and the Process chunk
        Events,      // one chunk
        Checkpoint,  // all the chunks of one
        Tick,
    };

    virtual ~Sink() = default;

    virtual void write(Part part, protocol::ByteView bytes) = 0;
    // A checkpoint can be as large as a tenth of the live set, so a sink that keeps it should share
    // it.
    virtual void writeCheckpoint(const std::shared_ptr<const protocol::Bytes>& bytes) {
        write(Part::Checkpoint, *bytes);
    }
    // As in errno, if writing has stopped for good.
    virtual int error() const { return 0; }
    // Somebody is waiting for each event, so chunks should be short.
    virtual bool isWatched() const { return false; }
    // What is not written soon would be lost if the app crashed.
    virtual bool isSaving() const { return true; }
    // A reader cannot go on without one. If `last`, there will be no other chance.
    virtual bool needsCheckpoint(bool /*last*/) const { return false; }
};

}  // namespace tidemark::client
