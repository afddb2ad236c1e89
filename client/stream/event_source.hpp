// What the code that writes a stream needs to know of where its events come from. The defaults suit
// an imported file. The collector answers for a running app.
#pragma once

#include <cstdint>

namespace tidemark::client {

class EventSource {
public:
    // Tells the source to be patient while millions of blocks or names are gone through.
    class Busy {
    public:
        explicit Busy(EventSource& source) : source_(source), wasBusy_(source.setBusy(true)) {}
        Busy(const Busy&) = delete;
        Busy& operator=(const Busy&) = delete;
        ~Busy() {
            source_.reportProgress();
            source_.setBusy(wasBusy_);
        }

    private:
        EventSource& source_;
        bool wasBusy_;
    };

    virtual ~EventSource() = default;

    // In a forked child, a free with no allocation is taken for that of an inherited block.
    virtual bool isForked() const { return false; }
    // The mean distance between samples of the pool `malloc`, or 0 if every block is recorded.
    virtual std::uint64_t sampleBytes() const { return 0; }
    // How many allocations were left out so far: those of the hooks themselves, and those in
    // pauses.
    virtual std::uint64_t hiddenAllocations() const { return 0; }
    virtual std::uint64_t pausedAllocations() const { return 0; }

    // Called during long work, so that an app that waits for it does not give up.
    virtual void reportProgress() {}
    // Returns the earlier value.
    virtual bool setBusy(bool /*busy*/) { return false; }
};

}  // namespace tidemark::client
