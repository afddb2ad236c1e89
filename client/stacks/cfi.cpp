#include "client/stacks/cfi.hpp"

#include <utility>

namespace tidemark::client {
namespace {

using Where = Location::Kind;

// DW_CFA_*. The last three hold an operand in their low six bits.
enum Instruction : std::uint8_t {
    Nop = 0x00,
    SetLoc = 0x01,
    AdvanceLoc1 = 0x02,
    AdvanceLoc2 = 0x03,
    AdvanceLoc4 = 0x04,
    OffsetExtended = 0x05,
    RestoreExtended = 0x06,
    Undefined = 0x07,
    SameValue = 0x08,
    Register = 0x09,
    RememberState = 0x0a,
    RestoreState = 0x0b,
    DefCfa = 0x0c,
    DefCfaRegister = 0x0d,
    DefCfaOffset = 0x0e,
    DefCfaExpression = 0x0f,
    Expression = 0x10,
    OffsetExtendedSf = 0x11,
    DefCfaSf = 0x12,
    DefCfaOffsetSf = 0x13,
    ValOffset = 0x14,
    ValOffsetSf = 0x15,
    ValExpression = 0x16,
    GnuArgsSize = 0x2e,
    AdvanceLoc = 0x40,
    Offset = 0x80,
    Restore = 0xc0,
};

class Interpreter {
public:
    Interpreter(const FrameDescription& description, CfiRow& row)
        : description_(description), row_(row), address_(description.code.begin) {}

    bool runTo(std::uintptr_t target) {
        if (!run(description_.commonInstructions, target)) return false;
        initial_ = row_;
        return run(description_.instructions, target);
    }

private:
    bool run(const DwarfReader& instructions, std::uintptr_t target) {
        in_ = instructions;
        while (!in_.empty() && address_ <= target) execute(in_.byte());
        return in_.ok();
    }

    void execute(std::uint8_t instruction) {
        const std::uint8_t operand = instruction & 0x3f;
        switch (instruction >= AdvanceLoc ? instruction - operand : instruction) {
            case Nop: break;
            case GnuArgsSize: in_.unsignedLeb(); break;
            case SetLoc: address_ = in_.pointer(description_.pointerEncoding); break;
            case AdvanceLoc: advance(operand); break;
            case AdvanceLoc1: advance(in_.byte()); break;
            case AdvanceLoc2: advance(in_.fixed<std::uint16_t>()); break;
            case AdvanceLoc4: advance(in_.fixed<std::uint32_t>()); break;
            case RememberState: remember(); break;
            case RestoreState: recall(); break;
            case DefCfa: setCfaBase(); [[fallthrough]];
            case DefCfaOffset: setCfaOffset(narrow(in_.unsignedLeb())); break;
            case DefCfaSf: setCfaBase(); [[fallthrough]];
            case DefCfaOffsetSf: setCfaOffset(scaled(in_.signedLeb())); break;
            case DefCfaRegister: setCfaBase(); break;
            case DefCfaExpression: row_.cfa = expression(Where::IsExpression); break;
            case Offset: locate(OffsetExtended, operand); break;
            case Restore: locate(RestoreExtended, operand); break;
            default: locate(instruction, in_.unsignedLeb());
        }
    }

    // Vector and flag registers play no part in unwinding.
    void locate(std::uint8_t instruction, std::uint64_t number) {
        const Location location = readLocation(instruction);
        if (number >= kRegisterCount) return;
        row_.registers[number] =
            instruction == RestoreExtended ? initial_.registers[number] : location;
    }

    Location readLocation(std::uint8_t instruction) {
        switch (instruction) {
            case RestoreExtended:
            case SameValue: return {};
            case Undefined: return {Where::Undefined};
            case Register: return {Where::InRegister, registerNumber()};
            case OffsetExtended: return fromCfa(Where::AtOffset, in_.unsignedLeb());
            case OffsetExtendedSf: return fromCfa(Where::AtOffset, in_.signedLeb());
            case ValOffset: return fromCfa(Where::IsOffset, in_.unsignedLeb());
            case ValOffsetSf: return fromCfa(Where::IsOffset, in_.signedLeb());
            case Expression: return expression(Where::AtExpression);
            case ValExpression: return expression(Where::IsExpression);
            default: in_.fail(); return {};
        }
    }

    Location fromCfa(Where kind, std::uint64_t units) {
        return {.kind = kind, .offset = scaled(units)};
    }

    Location expression(Where kind) {
        const DwarfReader bytes = in_.take(in_.unsignedLeb());
        if (bytes.size() > UINT16_MAX) in_.fail();
        return {.kind = kind,
                .expressionSize = static_cast<std::uint16_t>(bytes.size()),
                .offset = narrow(bytes.position() - description_.instructions.position())};
    }

    // An expression for the CFA suspends its base and offset: hand-written code returns to them.
    void setCfaBase() {
        row_.cfa = {.kind = Where::InRegister, .base = registerNumber(), .offset = cfaOffset_};
    }

    void setCfaOffset(std::int32_t offset) {
        cfaOffset_ = offset;
        if (row_.cfa.kind == Where::InRegister) row_.cfa.offset = offset;
    }

    void remember() {
        if (depth_ == remembered_.size()) return in_.fail();
        remembered_[depth_++] = row_;
    }

    void recall() {
        if (depth_ == 0) return in_.fail();
        row_ = remembered_[--depth_];
        if (row_.cfa.kind == Where::InRegister) cfaOffset_ = row_.cfa.offset;
    }

    void advance(std::uint64_t units) { address_ += units * description_.codeFactor; }

    // A register that is not tracked becomes kRegisterCount, whose value is never known.
    std::uint8_t registerNumber() {
        const std::uint64_t number = in_.unsignedLeb();
        return number < kRegisterCount ? number : kRegisterCount;
    }

    std::int32_t scaled(std::uint64_t units) { return narrow(units * description_.dataFactor); }

    std::int32_t narrow(std::uint64_t value) {
        if (!std::in_range<std::int32_t>(static_cast<std::int64_t>(value))) in_.fail();
        return static_cast<std::int32_t>(value);
    }

    const FrameDescription& description_;
    CfiRow& row_;
    std::uintptr_t address_;
    DwarfReader in_;
    std::int32_t cfaOffset_ = 0;
    CfiRow initial_;
    std::array<CfiRow, 3> remembered_;  // compilers use one
    std::size_t depth_ = 0;
};

}  // namespace

bool runCfi(const FrameDescription& description, std::uintptr_t address, CfiRow& row) {
    return Interpreter(description, row).runTo(address);
}

}  // namespace tidemark::client
