#include "client/stacks/rule.hpp"

#include <optional>
#include <utility>

#include "client/stacks/cfi.hpp"
#include "client/stacks/expression.hpp"

namespace tidemark::client {
namespace {

using Kind = Rule::Kind;
using Where = Location::Kind;

constexpr Rule kOutermost{.kind = Kind::Outermost};
constexpr Rule kGeneral{.kind = Kind::General};
constexpr Rule kGuessed{.cfaOffset = 16, .savedFramePointer = -16, .kind = Kind::Guessed};
constexpr std::uintptr_t kLargestGuessedFrame = 1 << 20;

bool consume(DwarfReader& in, Operation operation, unsigned plus = 0) {
    return in.byte() == static_cast<unsigned>(operation) + plus;
}

// Matches "register `base` plus an offset", then a dereference if asked for, and nothing more.
std::optional<std::int32_t> offsetFrom(unsigned base, DwarfReader in, bool dereferenced) {
    if (!consume(in, Operation::FirstRegister, base)) return std::nullopt;
    const std::int64_t offset = in.signedLeb();
    if (dereferenced && !consume(in, Operation::Deref)) return std::nullopt;
    if (!in.ok() || !in.empty() || !std::in_range<std::int32_t>(offset)) return std::nullopt;
    return static_cast<std::int32_t>(offset);
}

// Matches the linker's CFA for the PLT, whose 16-byte entries push a word part of the way through.
std::optional<std::int32_t> offsetInPlt(DwarfReader in, std::uintptr_t address) {
    using enum Operation;
    if (!consume(in, FirstRegister, kStackPointer) || in.byte() != 8 ||
        !consume(in, FirstRegister, kProgramCounter) || in.byte() != 0 ||
        !consume(in, FirstLiteral, 15) || !consume(in, And))
        return std::nullopt;
    const unsigned pushedFrom = in.byte() - static_cast<unsigned>(FirstLiteral);
    if (pushedFrom > 15 || !consume(in, Ge) || !consume(in, FirstLiteral, 3) || !consume(in, Shl) ||
        !consume(in, Plus) || !in.empty())
        return std::nullopt;
    return address % 16 >= pushedFrom ? 16 : 8;
}

bool isSavedAt(const FrameDescription& description, const Location& location, unsigned base,
               std::int32_t offset) {
    return location.kind == Where::AtExpression &&
           offsetFrom(base, expressionOf(description, location), false) == offset;
}

Rule withOffsetCfa(Kind kind, std::int32_t offset, const Location& framePointer) {
    if (framePointer.kind == Where::Unchanged) return {.cfaOffset = offset, .kind = kind};
    if (framePointer.kind != Where::AtOffset || framePointer.offset == 0 ||
        !std::in_range<std::int16_t>(framePointer.offset))
        return kGeneral;
    return {offset, static_cast<std::int16_t>(framePointer.offset), kind};
}

Rule compact(const FrameDescription& description, const CfiRow& row, std::uintptr_t address) {
    const Location& returnAddress = row.registers[kProgramCounter];
    const Location& framePointer = row.registers[kFramePointer];
    if (returnAddress.kind == Where::Undefined || returnAddress.kind == Where::Unchanged)
        return kOutermost;
    if (description.isSignalTrampoline) {
        const bool usual =
            isSavedAt(description, returnAddress, kStackPointer, kSignalProgramCounter);
        return usual ? Rule{.kind = Kind::Signal} : kGeneral;
    }
    if (returnAddress.kind != Where::AtOffset || returnAddress.offset + kWordSize != 0 ||
        row.registers[kStackPointer].kind != Where::Unchanged)
        return kGeneral;

    if (row.cfa.kind == Where::InRegister && row.cfa.base == kStackPointer)
        return withOffsetCfa(Kind::FromStackPointer, row.cfa.offset, framePointer);
    if (row.cfa.kind == Where::InRegister && row.cfa.base == kFramePointer)
        return withOffsetCfa(Kind::FromFramePointer, row.cfa.offset, framePointer);
    if (row.cfa.kind != Where::IsExpression) return kGeneral;

    const DwarfReader cfa = expressionOf(description, row.cfa);
    if (const auto offset = offsetInPlt(cfa, address))
        return withOffsetCfa(Kind::FromStackPointer, *offset, framePointer);
    const auto slot = offsetFrom(kFramePointer, cfa, true);
    if (slot && isSavedAt(description, framePointer, kFramePointer, 0))
        return {.cfaOffset = *slot, .kind = Kind::Realigned};
    return kGeneral;
}

bool leaveSignalHandler(Cursor& cursor, StackMemory& memory) {
    const std::uintptr_t context = cursor.stackPointer;
    cursor.framePointerSlot = context + kSignalFramePointer;
    return memory.read(context + kSignalStackPointer, cursor.stackPointer) &&
           memory.read(context + kSignalProgramCounter, cursor.address);
}

bool leaveRealigned(Rule rule, Cursor& cursor, StackMemory& memory) {
    std::uintptr_t cfa = 0;
    cursor.framePointerSlot = cursor.framePointer;
    return memory.read(cursor.framePointer + rule.cfaOffset, cfa) &&
           cursor.returnThrough(cfa, rule, memory);
}

bool leaveByGuess(Rule rule, Cursor& cursor, StackMemory& memory) {
    return cursor.framePointer % kWordSize == 0 &&
           cursor.framePointer - cursor.stackPointer < kLargestGuessedFrame &&
           cursor.returnThrough(cursor.framePointer + rule.cfaOffset, rule, memory) &&
           followsCall(cursor.address + 1);
}

}  // namespace

Rule deriveRule(std::uintptr_t address) {
    const auto image = ElfImage::at(address);
    if (!image) return kGuessed;
    const auto description = findFrameDescription(*image, address);
    // No call returns to a function's first byte: makecontext and its like plant such addresses.
    if (!description) return findFrameDescription(*image, address + 1) ? kOutermost : kGuessed;
    CfiRow row;
    return runCfi(*description, address, row) ? compact(*description, row, address)
                                              : Rule{.kind = Kind::Unreadable};
}

bool applyRule(Rule rule, Cursor& cursor, StackMemory& memory) {
    switch (rule.kind) {
        case Kind::FromStackPointer:
            return cursor.returnThrough(cursor.stackPointer + rule.cfaOffset, rule, memory);
        case Kind::FromFramePointer:
            return cursor.loadFramePointer(memory) &&
                   cursor.returnThrough(cursor.framePointer + rule.cfaOffset, rule, memory);
        case Kind::Guessed:
            return cursor.loadFramePointer(memory) && leaveByGuess(rule, cursor, memory);
        case Kind::Realigned:
            return cursor.loadFramePointer(memory) && leaveRealigned(rule, cursor, memory);
        case Kind::Signal: return leaveSignalHandler(cursor, memory);
        default: return false;
    }
}

}  // namespace tidemark::client
