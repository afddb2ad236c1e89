// What one of the app's threads needs to record: its ring, and the slots for names and stacks.
#pragma once

#include <string_view>

#include "client/recorder/slot_cache.hpp"
#include "client/rings/ring_writer.hpp"
#include "client/stacks/unwinder.hpp"

namespace tidemark::client {

// Looks for an interpreter whose frames belong in stacks. It takes the loader's lock, so call it
// from a constructor, not from inside an allocator.
void prepareStacks();

// Lives in zero-filled pages, most of which a quiet thread never touches.
class ThreadRecorder {
public:
    // `serial` is the thread's id in the capture.
    bool open(Region& region, std::uint64_t serial);
    void close();

    RingWriter& ring() { return ring_; }
    bool takesStacks() const { return stackDepth_ != 0; }
    std::uint64_t& openScopes(bool zones) { return zones ? openZones_ : openOwners_; }

    // Each returns 0 for nothing. It does so too if the ring has no room, which counts as a loss.
    Slot poolSlot(std::string_view name) { return name.empty() ? 0 : findPool(name); }
    Slot textSlot(std::string_view text) { return text.empty() ? 0 : findText(text); }
    Slot stackSlot(const CallSite& from) { return stackDepth_ == 0 ? 0 : captureStack(from); }

private:
    void writeSystemName();
    Slot findPool(std::string_view name);
    Slot findText(std::string_view text);
    bool defineString(Record record, std::string_view text);
    Slot captureStack(const CallSite& from);
    bool defineModules(std::span<const std::uintptr_t> frames);
    bool defineStack(Slot slot, std::span<const std::uintptr_t> frames);

    RingWriter ring_;
    std::uint32_t stackDepth_;
    std::uint64_t openZones_;
    std::uint64_t openOwners_;
    SlotCache<kPoolSlots> pools_;
    SlotCache<256> modules_;
    SlotCache<kTextSlots> texts_;
    Unwinder unwinder_;
    SlotCache<kStackSlots> stacks_;
};

}  // namespace tidemark::client
