#include "server/host/hooks/function_start.hpp"

#include <Zydis/Zydis.h>
#include <algorithm>
#include <array>

#include "server/base/error.hpp"

namespace tidemark::server {
namespace {

constexpr std::array<std::uint8_t, 4> kEndbr64{0xF3, 0x0F, 0x1E, 0xFA};
constexpr std::uint64_t kFunctionAlignment = 16;

struct Instruction : ZydisDecodedInstruction {
    // It counts from the end of the instruction.
    std::optional<std::int64_t> branchDistance() const {
        if (raw.imm[0].is_relative == 0) return std::nullopt;
        return raw.imm[0].value.s;
    }
    bool addressesByDistance() const {
        return (attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0 && !branchDistance();
    }
    bool isCall() const { return mnemonic == ZYDIS_MNEMONIC_CALL; }
    bool isConditionalJump() const {
        return (opcode & 0xF0) == (opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80);
    }
    bool canMove() const {
        if (isCall()) return branchDistance() || addressesByDistance();
        return !branchDistance() || mnemonic == ZYDIS_MNEMONIC_JMP || isConditionalJump();
    }
};

std::optional<Instruction> decodeAt(protocol::ByteView code, std::size_t offset) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    Instruction instruction;
    if (offset >= code.size() ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data() + offset,
                                                    code.size() - offset, &instruction)))
        return std::nullopt;
    return instruction;
}

std::size_t landingPadBytes(protocol::ByteView code) {
    const bool hasOne =
        code.size() >= kEndbr64.size() && std::ranges::equal(code.first(kEndbr64.size()), kEndbr64);
    return hasOne ? kEndbr64.size() : 0;
}

// A jump to the function's first byte is as good as a call. True also if the code cannot be read.
bool mayJumpInto(protocol::ByteView function, std::size_t end) {
    for (std::size_t offset = 0; offset < function.size();) {
        const std::optional<Instruction> instruction = decodeAt(function, offset);
        if (!instruction) return true;
        offset += instruction->length;
        if (const auto distance = instruction->branchDistance())
            if (const std::uint64_t target = offset + *distance; target != 0 && target < end)
                return true;
    }
    return false;
}

}  // namespace

void CodeWriter::addDistance(std::uint64_t target, std::size_t after) {
    const auto distance = static_cast<std::int64_t>(target - (here() + 4 + after));
    if (distance != static_cast<std::int32_t>(distance))
        throw Error("there was no free address space near it");
    addValue(static_cast<std::int32_t>(distance));
}

void CodeWriter::addJump(std::uint64_t target) {
    add({0xE9});
    addDistance(target);
}

void CodeWriter::alignTo(std::size_t step) {
    while (here() % step != 0) add({0xCC});
}

std::optional<FunctionStart> findMovableStart(std::uint64_t address, protocol::ByteView code,
                                              std::size_t size) {
    if (size == 0 || size > code.size()) return std::nullopt;
    const std::size_t begin = landingPadBytes(code);
    const std::size_t paddedSize = size + -(address + size) % kFunctionAlignment;
    std::size_t end = begin;
    bool endsInCall = false;
    while (end < begin + kJumpBytes) {
        const std::optional<Instruction> instruction = decodeAt(code, end);
        if (!instruction || !instruction->canMove()) return std::nullopt;
        const bool isPadding = instruction->mnemonic == ZYDIS_MNEMONIC_NOP ||
                               instruction->mnemonic == ZYDIS_MNEMONIC_INT3;
        if (end >= size && (!isPadding || end + instruction->length > paddedSize))
            return std::nullopt;
        end += instruction->length;
        endsInCall = instruction->isCall();
    }
    if (mayJumpInto(code.first(size), end)) return std::nullopt;
    return FunctionStart{address + begin, {code.data() + begin, code.data() + end}, endsInCall};
}

std::optional<std::uint64_t> soleJumpOf(std::uint64_t address, protocol::ByteView code) {
    const std::size_t begin = landingPadBytes(code);
    const std::optional<Instruction> first = decodeAt(code, begin);
    const auto distance = first ? first->branchDistance() : std::nullopt;
    if (!distance || first->mnemonic != ZYDIS_MNEMONIC_JMP) return std::nullopt;
    return address + begin + first->length + *distance;
}

std::uint64_t addMovedStart(CodeWriter& writer, const FunctionStart& start, std::uint64_t bias) {
    const std::uint64_t rest = bias + start.address + start.bytes.size();
    // A call becomes a push and a jump, so that it returns into the function, where the unwind
    // tables apply.
    const std::uint64_t returnAddress = writer.here();
    writer.addValue(rest);
    const std::uint64_t entry = writer.here();
    writer.add(kEndbr64);
    std::size_t offset = 0;
    while (const std::optional<Instruction> instruction = decodeAt(start.bytes, offset)) {
        const auto bytes = protocol::ByteView(start.bytes).subspan(offset, instruction->length);
        offset += bytes.size();
        const std::uint64_t next = bias + start.address + offset;
        if (instruction->isCall()) {
            writer.add({0xFF, 0x35});
            writer.addDistance(returnAddress);
        }
        if (const auto distance = instruction->branchDistance()) {
            if (instruction->isConditionalJump())
                writer.add({0x0F, static_cast<std::uint8_t>(0x80 | (instruction->opcode & 0x0F))});
            else
                writer.add({0xE9});
            writer.addDistance(next + *distance);
        } else if (instruction->addressesByDistance()) {
            const protocol::ByteView after = bytes.subspan(instruction->raw.disp.offset + 4);
            if (instruction->isCall())
                writer.add({0xFF, 0x25});
            else
                writer.add(bytes.first(instruction->raw.disp.offset));
            writer.addDistance(next + instruction->raw.disp.value, after.size());
            writer.add(after);
        } else {
            writer.add(bytes);
        }
    }
    writer.addJump(rest);
    return entry;
}

}  // namespace tidemark::server
