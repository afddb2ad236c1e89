#include "client/stacks/full_unwind.hpp"

#include <optional>

#include "client/stacks/cfi.hpp"
#include "client/stacks/expression.hpp"
#include "client/stacks/unwinder.hpp"

namespace tidemark::client {
namespace {

using Where = Location::Kind;

// The client's own frames come on top of the app's.
constexpr std::size_t kMostSteps = Unwinder::kMaxFrames + 32;

class FullCursor {
public:
    FullCursor(Registers& registers, std::uintptr_t& address, StackMemory& memory)
        : registers_(registers), memory_(memory), address_(address) {}

    Cursor cursor() const {
        return {address_, registers_[kStackPointer], registers_[kFramePointer]};
    }

    bool step() {
        const auto image = ElfImage::at(address_);
        const auto description = image ? findFrameDescription(*image, address_) : std::nullopt;
        if (!description) return stepWithoutDescription();
        CfiRow row;
        return runCfi(*description, address_, row) && restore(*description, row);
    }

private:
    bool stepWithoutDescription() {
        Cursor caller = cursor();
        if (!applyRule(deriveRule(address_), caller, memory_) || !caller.loadFramePointer(memory_))
            return false;
        address_ = caller.address;
        registers_[kProgramCounter] = caller.address + 1;
        registers_[kStackPointer] = caller.stackPointer;
        registers_[kFramePointer] = caller.framePointer;
        return true;
    }

    // Not inlined, so that its locals and the interpreter's are not on the stack together.
    [[gnu::noinline]] bool restore(const FrameDescription& description, const CfiRow& row) {
        const auto cfa = valueOf(description, row.cfa, 0);
        if (!cfa) return false;
        Registers caller = registers_;
        caller[kStackPointer] = *cfa;
        caller[kProgramCounter] = 0;
        for (unsigned number = 0; number < kRegisterCount; ++number)
            if (row.registers[number].kind != Where::Unchanged)
                caller[number] = valueOf(description, row.registers[number], *cfa).value_or(0);
        registers_ = caller;
        address_ = caller[kProgramCounter] - (description.isSignalTrampoline ? 0 : 1);
        return caller[kProgramCounter] >= kPageSize;
    }

    std::optional<std::uintptr_t> valueOf(const FrameDescription& description,
                                          const Location& location, std::uintptr_t cfa) {
        const auto computed = [&] {
            return evaluate(expressionOf(description, location), cfa, registers_, memory_);
        };
        switch (location.kind) {
            case Where::AtOffset: return load(cfa + location.offset);
            case Where::IsOffset: return cfa + location.offset;
            case Where::AtExpression: return load(computed().value_or(0));
            case Where::IsExpression: return computed();
            case Where::InRegister:
                if (location.base == kRegisterCount) return std::nullopt;
                return registers_[location.base] + location.offset;
            default: return std::nullopt;
        }
    }

    std::optional<std::uintptr_t> load(std::uintptr_t address) {
        std::uintptr_t word = 0;
        if (!memory_.read(address, word)) return std::nullopt;
        return word;
    }

    Registers& registers_;
    StackMemory& memory_;
    std::uintptr_t& address_;
};

}  // namespace

bool FullUnwind::leave(Cursor& cursor, StackMemory& memory) {
    if (address_ == 0) {
        registers_ = {};
        storeRegisters(registers_);
        address_ = registers_[kProgramCounter];
    }
    FullCursor full(registers_, address_, memory);
    for (std::size_t steps = 0; steps < kMostSteps; ++steps) {
        const Cursor left = full.cursor();
        if (!full.step()) return false;
        if (left.address != cursor.address || left.stackPointer != cursor.stackPointer) continue;
        cursor = full.cursor();
        return true;
    }
    return false;
}

}  // namespace tidemark::client
