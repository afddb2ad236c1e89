#include "client/python/python_stack.hpp"

#include <algorithm>
#include <utility>

#include "client/python/code_object.hpp"

namespace tidemark::client::python {
namespace {

std::uintptr_t pointerAt(std::uintptr_t address) { return peek<std::uintptr_t>(address); }

}  // namespace

std::uint64_t PythonStack::capture(Interpreter& python, const Unwinder& unwinder,
                                   const CapturedStack& native, std::size_t maxFrames) {
    python_ = &python;
    count_ = 0;
    if (frames_ == nullptr) moveTo(shallowRoom_.data(), Unwinder::kShallowFrames);
    // Outside an eval loop the thread's state may be half built, or freed.
    const std::size_t depth = depthOfEvalLoop(native);
    if (depth + 1 >= native.frames.size()) return 0;

    const AddressRange evalFrame = unwinder.extentOf(depth);
    const AddressRange ownStack = unwinder.ownStack();
    maxFrames = std::min(maxFrames, unwinder.capacity());
    switch (python.layout.minor) {
        case 10: return walk<10>(evalFrame, ownStack, maxFrames);
        case 11: return walk<11>(evalFrame, ownStack, maxFrames);
        case 12: return walk<12>(evalFrame, ownStack, maxFrames);
        case 13: return walk<13>(evalFrame, ownStack, maxFrames);
        default: return walk<14>(evalFrame, ownStack, maxFrames);
    }
}

// Of the innermost one. If there is none, it is at least that of the last frame.
inline std::size_t PythonStack::depthOfEvalLoop(const CapturedStack& native) {
    KnownStack& known = knownStacks_[native.fingerprint % knownStacks_.size()];
    if (known.fingerprint == native.fingerprint) [[likely]]
        return known.evalDepth;
    std::size_t depth = 0;
    while (depth < native.frames.size() && !python_->isEvalLoop(native.frames[depth])) ++depth;
    known = {native.fingerprint, depth};
    return depth;
}

// Returns its term of the hash. Most frames are where they were at the last capture.
inline std::uint64_t PythonStack::setFrame(std::size_t index, std::uintptr_t code,
                                           std::uint64_t place, std::uint64_t freedCode) {
    Frame& frame = frames_[index];
    if (frame.code != code || frame.place != place || frame.freedCodeThen != freedCode) {
        const std::uint64_t position =
            place * 0xd1342543de82ef95 + (index + 1) * 0xa0761d6478bd642f;
        frame = {code, place, scramble(python_->identityOf(code) + position), freedCode};
    }
    return frame.hashTerm;
}

// From 3.11 the chain of frames passes through the C stack, at an anchor in each eval loop. While
// greenlet switches stacks it frees memory, and the chain then leads into another stack's bytes.
// An anchor that lies where the innermost eval loop keeps its own is real, as is all beyond it.
inline bool PythonStack::isAnchor(std::uintptr_t address, AddressRange evalFrame) const {
    if (!evalFrame.contains(address)) return false;
    std::atomic<std::uintptr_t>& known = python_->anchorDepth;
    if (known.load(std::memory_order_relaxed) == 0) known = evalFrame.end - address;
    return known.load(std::memory_order_relaxed) == evalFrame.end - address;
}

template <int Minor>
std::uint64_t PythonStack::walk(AddressRange evalFrame, AddressRange ownStack,
                                std::size_t maxFrames) {
    constexpr Layout kLayout = kLayouts[Minor - kLayouts[0].minor];
    constexpr std::uintptr_t kReferenceTag = Minor >= 14 ? 1 : 0;

    // Shutdown frees the states of daemon threads that still run, though not their frames.
    const std::uintptr_t thread = python_->threadState();
    if (thread == 0 || python_->isFinalizing() != 0) return 0;
    std::uintptr_t frame = pointerAt(thread + kLayout.thread.top);
    if (python_->isFinalizing() != 0) return 0;
    if constexpr (Minor == 11 || Minor == 12) {
        if (!isAnchor(frame, evalFrame)) return 0;
        frame = pointerAt(frame + kLayout.thread.inCFrame);
    }

    const std::uint64_t freedCode = python_->allFreedCode.load(std::memory_order_relaxed);
    std::uint64_t hash = 0;
    std::size_t count = 0;
    std::uint16_t evalLoop = 0;
    for (; frame != 0 && count < maxFrames; frame = pointerAt(frame + kLayout.frame.previous)) {
        const std::uint8_t owner =
            Minor >= 11 ? peek<std::uint8_t>(frame + kLayout.frame.owner) : 0;
        if (Minor >= 13 && evalLoop == 0 && (owner >= kOwnedByEntry || ownStack.contains(frame)) &&
            !isAnchor(frame, evalFrame))
            return 0;
        if (Minor >= 12 && owner >= kOwnedByEntry) {
            ++evalLoop;
            continue;
        }
        const std::uintptr_t code = pointerAt(frame + kLayout.frame.code) & ~kReferenceTag;
        const std::uintptr_t slot = frame + kLayout.frame.instruction;
        const auto instruction =
            Minor == 10 ? peek<std::int32_t>(slot)
                        : static_cast<std::int32_t>(
                              (pointerAt(slot) - code - kLayout.code.instructions) / 2);
        const bool isGenerator = owner == kOwnedByGenerator;
        hash +=
            setFrame(count++, code, Frame::placeOf(instruction, evalLoop, isGenerator), freedCode);
        if (Minor == 10 ||
            (Minor == 11 && peek<std::uint8_t>(frame + kLayout.frame.owner - 1) != 0))
            ++evalLoop;
    }
    count_ = count;
    return hash;
}

void PythonStack::examine(Frame& frame) const {
    const Layout& layout = python_->layout;
    frame.key = hashTerm(scramble(python_->identityOf(frame.code)), frame.instruction());
    // Like Python's own tracebacks, this puts a call's set-up on the caller's line.
    if (layout.minor != 10 && !frame.isGenerator() &&
        frame.instruction() < peek<std::int32_t>(frame.code + layout.code.firstTraceable))
        frame.role = Role::NotStarted;
    else if (namesImportMachinery(layout, pointerAt(frame.code + layout.code.file)))
        frame.role = Role::ImportMachinery;
    else
        frame.role = Role::Ordinary;
}

std::span<const PythonStack::Merged> PythonStack::merge(std::span<const std::uintptr_t> native) {
    Merged* end = merged_;
    std::uint32_t next = 0;
    bool metImport = false;
    // Nested imports would fill a stack with frames of their machinery. One is enough to tell that
    // a module was loading.
    const auto isWanted = [&](Frame& frame) {
        if (frame.role == Role::Unknown) examine(frame);
        return frame.role == Role::Ordinary ||
               (frame.role == Role::ImportMachinery && !std::exchange(metImport, true));
    };
    const auto addThoseRunBy = [&](std::size_t evalLoop) {
        for (; next < count_ && frames_[next].evalLoop() <= evalLoop; ++next)
            if (isWanted(frames_[next])) *end++ = {next, true};
    };
    std::size_t evalLoops = 0;
    for (std::uint32_t depth = 0; depth < native.size(); ++depth) {
        if (python_->isEvalLoop(native[depth]))
            addThoseRunBy(evalLoops++);
        else if (!python_->ownBinary.contains(native[depth]))
            *end++ = {depth, false};
    }
    addThoseRunBy(SIZE_MAX);
    return {merged_, end};
}

std::span<const std::byte> PythonStack::describe(const Frame& frame) {
    const Layout& layout = python_->layout;
    const std::span<char> names = source_.names;
    source_.line = lineOf(layout, frame.code, frame.instruction());
    source_.functionBytes =
        copyString(layout, pointerAt(frame.code + layout.code.name), names.first(names.size() / 4));
    const std::size_t fileBytes = copyString(layout, pointerAt(frame.code + layout.code.file),
                                             names.subspan(source_.functionBytes));
    return std::as_bytes(std::span(&source_, 1))
        .first(offsetof(SourcePayload, names) + source_.functionBytes + fileBytes);
}

}  // namespace tidemark::client::python
