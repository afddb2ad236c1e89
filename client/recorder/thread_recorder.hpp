// What one of the app's threads needs to record: its ring, and the slots for names and stacks.
#pragma once

#include <string_view>

#include "client/python/python_stack.hpp"
#include "client/python/source_slots.hpp"
#include "client/recorder/sampler.hpp"
#include "client/recorder/slot_cache.hpp"
#include "client/rings/ring_writer.hpp"
#include "client/stacks/module_finder.hpp"
#include "client/stacks/unwinder.hpp"

namespace tidemark::client {

// Looks for an interpreter whose frames belong in stacks. Call it from a constructor, not from
// inside an allocator.
void prepareStacks();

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
    bool takesStacks() const { return stackDepth_ != 0; }
    std::uint64_t& openScopes(bool zones) { return zones ? openZones_ : openOwners_; }
    // What RunningFiber::key() was when the collector was last told.
    std::uint64_t& writtenFiber() { return writtenFiber_; }

    // Each returns 0 for nothing. It does so too if the ring has no room, which counts as a loss.
    Slot poolSlot(std::string_view name) { return name.empty() ? 0 : findPool(name); }
    Slot textSlot(std::string_view text) { return text.empty() ? 0 : findText(text); }
    Slot stackSlot(const CallSite& from);
    // The same, with no call for a native stack that the thread has had lately.
    [[gnu::always_inline]] Slot stackSlotInPlace(const CallSite& from) {
        if (stackDepth_ == 0) return 0;
        if (python::Interpreter* const python = python::interpreter.load(std::memory_order_acquire))
            return captureWithPython(*python, from);
        const CapturedStack stack = unwinder_.capture(from, stackDepth_);
        const Slot slot = stacks_.held(stack.fingerprint);
        return slot != 0 ? slot : addNativeStack(stack.frames, stack.fingerprint);
    }

private:
    void writeSystemName();
    Slot findPool(std::string_view name);
    Slot findText(std::string_view text);
    bool defineString(Record record, std::string_view text);
    Slot addNativeStack(std::span<const std::uintptr_t> frames, std::uint64_t fingerprint);
    Slot captureWithPython(python::Interpreter& python, const CallSite& from);
    bool defineModule(const LoadedModule& module);
    std::optional<std::size_t> sourceSlot(const python::PythonStack::Frame& frame);
    void noteUnreadablePython();
    template <class Frame>
    bool defineStack(Slot slot, std::span<const Frame> frames);

    RingWriter ring_;
    std::uint32_t stackDepth_;
    bool notedPython_;
    std::uint64_t serial_;
    std::uint64_t openZones_;
    std::uint64_t openOwners_;
    std::uint64_t writtenFiber_;
    Sampler sampler_;
    SlotCache<kPoolSlots> pools_;
    SlotCache<256> modules_;
    SlotCache<kTextSlots> texts_;
    ModuleFinder moduleFinder_;
    Unwinder unwinder_;
    SlotCache<kStackSlots> stacks_;
    std::array<FramePayload, Unwinder::kMaxFrames> payload_;
    python::PythonStack python_;
    python::SourceSlots sources_;
};

}  // namespace tidemark::client
