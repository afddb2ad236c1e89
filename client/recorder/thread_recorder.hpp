// What one of the app's threads needs to record: its ring, and the slots for names and stacks.
#pragma once

#include <string_view>

#include "client/recorder/sampler.hpp"
#include "client/recorder/slot_cache.hpp"
#include "client/recorder/stack_sender.hpp"
#include "client/rings/ring_writer.hpp"

namespace tidemark::client {

// Lives in zero-filled pages, most of which a quiet thread never touches.
class ThreadRecorder {
public:
    // `serial` is the thread's id in the capture.
    bool open(Region& region, std::uint64_t serial);
    void close();
    // Makes it fit for use after a call that was left at any point, and never finished.
    void recover();

    RingWriter& ring() { return ring_; }
    Sampler& sampler() { return sampler_; }
    bool takesStacks() const { return stacks_.isOn(); }
    std::uint64_t& openScopes(bool zones) { return zones ? openZones_ : openOwners_; }
    // What RunningFiber::key() was when the collector was last told.
    std::uint64_t& writtenFiber() { return writtenFiber_; }

    // Each returns 0 for nothing. It does so too if the ring has no room, which counts as a loss.
    Slot poolSlot(std::string_view name) { return name.empty() ? 0 : findPool(name); }
    Slot textSlot(std::string_view text) { return text.empty() ? 0 : findText(text); }
    Slot stackSlot(const CallSite& from);
    // The same, with no call for a native stack that the thread has had lately.
    [[gnu::always_inline]] Slot stackSlotInPlace(const CallSite& from) {
        return stacks_.slotOf(from);
    }

private:
    void writeSystemName();
    Slot findPool(std::string_view name);
    Slot findText(std::string_view text);
    bool defineString(Record record, std::string_view text);

    RingWriter ring_;
    std::uint64_t openZones_;
    std::uint64_t openOwners_;
    std::uint64_t writtenFiber_;
    Sampler sampler_;
    SlotCache<kPoolSlots> pools_;
    SlotCache<kTextSlots> texts_;
    StackSender stacks_;
};

}  // namespace tidemark::client
