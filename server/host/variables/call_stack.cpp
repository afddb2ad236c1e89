#include "server/host/variables/call_stack.hpp"

#include <algorithm>

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxFrames = 16384;
constexpr int kStackPointer = 7;
constexpr int kReturnAddress = 16;

// rbx, rbp and r12 to r15. libdw's own defaults cannot be used: they have rax in the place of rbx.
bool isCalleeSaved(int number) {
    return number == 3 || number == 6 || (number >= 12 && number <= 15);
}

CallFrame callerOf(const CallFrame& callee, Dwarf_Frame* rules) {
    CallFrame caller{.state = {.thread = callee.state.thread}};
    for (int number = 0; number <= kReturnAddress; ++number) {
        std::array<Dwarf_Op, 3> storage{};
        Dwarf_Op* operations = nullptr;
        std::size_t count = 0;
        if (dwarf_frame_register(rules, number, storage.data(), &operations, &count) != 0) continue;
        Location saved = evaluateLocation({operations, count}, callee.state);
        if (count == 0 && isCalleeSaved(number)) {
            saved = {Location::Kind::Register, static_cast<std::uint64_t>(number)};
        }
        caller.state.registers[number] = callee.state.read(saved);
        caller.homes[number] = callee.homeOf(saved);
    }
    caller.state.registers[kStackPointer] = callee.state.frameAddress;
    return caller;
}

std::optional<std::uint64_t> frameAddressOf(const CallFrame& frame, Dwarf_Frame* rules) {
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_cfa(rules, &operations, &count) != 0) return std::nullopt;
    const Location end = evaluateLocation({operations, count}, frame.state);
    if (end.kind != Location::Kind::Memory) return std::nullopt;
    return end.number;
}

}  // namespace

Location CallFrame::homeOf(const Location& location) const {
    if (location.kind != Location::Kind::Register) return location;
    return location.number < homes.size() ? homes[location.number] : Location{};
}

CallStack::CallStack(const StoppedThread& thread,
                     const std::function<UnwindRules(std::uint64_t)>& rulesAt) {
    CallFrame frame{.state = {.thread = &thread}};
    for (std::size_t number = 0; number < kRegisterCount; ++number) {
        frame.state.registers[number] = thread.registers[number];
        frame.homes[number] = {Location::Kind::Register, number};
    }
    bool hasMadeCall = thread.hasMadeCall;
    while (frames_.size() < kMaxFrames && frame.state.registers[kReturnAddress].value_or(0) != 0) {
        frame.instruction = *frame.state.registers[kReturnAddress] - (hasMadeCall ? 1 : 0);
        instructions_.push_back(frame.instruction);
        const UnwindRules rules = rulesAt(frame.instruction);
        if (!rules) break;
        frame.state.frameAddress = frameAddressOf(frame, rules.get());
        if (frame.state.frameAddress <= frame.state.registers[kStackPointer]) break;
        frames_.push_back(frame);

        bool isSignalFrame = false;
        dwarf_frame_info(rules.get(), nullptr, nullptr, &isSignalFrame);
        hasMadeCall = !isSignalFrame;
        isInSignalHandler_ |= isSignalFrame;
        frame = callerOf(frame, rules.get());
        isWhole_ = frame.homes[kReturnAddress].kind == Location::Kind::Unknown;
    }
}

bool CallStack::endsInFramelessCall() const {
    return !frames_.empty() &&
           frames_[0].state.frameAddress ==
               frames_[0].state.registers[kStackPointer].value_or(0) + kPointerBytes;
}

std::vector<const CallFrame*> CallStack::framesAt(const Location& place) const {
    auto holder = frames_.begin();
    if (place.kind == Location::Kind::Memory) {
        holder = std::ranges::upper_bound(frames_, place.number, {}, [](const CallFrame& frame) {
            return *frame.state.frameAddress;
        });
    }
    if (holder == frames_.end()) return {};

    // A register's value belongs to the outermost of the frames that have left it untouched.
    const auto hasRegisterThere = [&](const CallFrame& frame) {
        return std::ranges::find(frame.homes, place) != frame.homes.end();
    };
    const auto first = place.kind == Location::Kind::Memory ? holder + 1 : holder;
    auto end = std::find_if_not(first, frames_.end(), hasRegisterThere);
    if (end != first) return {&end[-1]};

    // A callee has parameters in its caller's frame. A function that a signal interrupted has
    // variables below its stack pointer, and so in the signal's frame.
    std::vector<const CallFrame*> frames{&*holder};
    if (holder != frames_.begin()) frames.push_back(&holder[-1]);
    if (holder + 1 != frames_.end()) frames.push_back(&holder[1]);
    return frames;
}

}  // namespace tidemark::server
