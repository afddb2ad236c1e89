// A capture that is written as it comes, under its final name, so that it opens after any crash.
// It is locked meanwhile. An earlier capture waits beside it as NAME.old until the new one is
// whole.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "client/files/destination.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

struct WriteError : std::runtime_error {
    WriteError(const std::string& message, int cause) : runtime_error(message), number(cause) {}
    // "cannot write PATH: REASON"
    WriteError(const std::string& path, Refusal refusal);

    int number;  // as in errno; EWOULDBLOCK if another process is writing the file
};

// Nothing unless `path` is a regular file that starts like a capture.
std::optional<protocol::Process> writerOf(const std::string& path);

// A new name in $TMPDIR or /var/tmp, for a capture whose own folder has gone.
std::string sparePathFor(const std::string& path);

// For one thread at a time. What throws, throws WriteError.
class GrowingCapture {
public:
    enum class Writer {
        Command,  // it reads the capture back, and so needs a regular file
        App,      // it takes a stream too, and may write over a capture that cannot be renamed
    };

    // Throws if the constructor would, but changes nothing.
    static void check(const std::string& path, Writer writer);
    GrowingCapture(std::string path, Writer writer);

    const std::string& path() const { return path_; }  // where the capture is
    std::uint64_t bytes() const { return file_.bytes; }
    void append(protocol::ByteView bytes) { append(file_, bytes); }
    // Zeros stand for what cannot be read.
    protocol::Bytes read(std::uint64_t offset, std::size_t count) const;
    void sync() const;
    // False for a capture that was cut short, as by a crash of the app. It reads the file.
    bool hasEnd() const;

    // Makes sure that path() leads to the capture. One that was moved is followed. One that was
    // removed is written again: under its name if that is free, or else under another if it
    // `mayMove`. Throws if the capture is lost.
    void keepReachable(bool mayMove = true);
    // A sentence on what keepReachable() had to do, or empty.
    const std::string& detour() const { return detour_; }

    // Empty unless an earlier capture waits.
    std::string earlierPath() const;
    void removeEarlier();
    // These three give the name back to the earlier capture.
    void restoreEarlier();
    void moveTo(const std::string& aside);
    void discard();

    // A successor grows beside the capture as NAME.next, and then takes its name.
    bool mayHaveSuccessor() const { return !place_->isFixed(); }
    bool hasSuccessor() const { return static_cast<bool>(successor_.descriptor); }
    std::uint64_t successorBytes() const { return successor_.bytes; }
    void beginSuccessor();
    void appendToSuccessor(protocol::ByteView bytes) { append(successor_, bytes); }
    void dropSuccessor();
    // Makes the successor the capture, unless it has been removed. Renaming it can take seconds, so
    // that is returned, to be run on any thread. Only append() and the getters may run beside it.
    std::function<void()> handOver();

    // Lets go of the file and its lock. Returns 0 or an errno.
    int close() { return file_.descriptor.close(); }

private:
    struct Growing {
        Descriptor descriptor;
        std::uint64_t bytes = 0;
        protocol::Bytes start;  // has the recording's random id, so it shows an overwrite
    };

    void append(Growing& file, protocol::ByteView bytes) const;
    void setEarlierAside(const Descriptor& earlier);
    bool isIntact() const;
    bool followMove();
    Refusal copyTo(const std::string& path);

    std::string path_;
    std::shared_ptr<Destination> home_;   // what was asked for, where the earlier capture waits
    std::shared_ptr<Destination> place_;  // the same, unless the capture has moved
    Growing file_;
    Growing successor_;
    bool isInPlace_ = false;  // the file was there before
    std::string earlierSuffix_;
    struct stat earlier_ {};
    std::string detour_;
};

}  // namespace tidemark::client
