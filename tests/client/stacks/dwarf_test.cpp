// Unwind info that compilers do not write: rare, or malformed.

#include <gtest/gtest.h>

#include <random>

#include "client/stacks/cfi.hpp"
#include "client/stacks/expression.hpp"

namespace tidemark::client {
namespace {

using Bytes = std::vector<std::uint8_t>;

DwarfReader readerOf(const Bytes& bytes) {
    const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data());
    return {begin, begin + bytes.size()};
}

std::optional<std::uintptr_t> valueOf(const Bytes& expression) {
    StackMemory memory;
    Registers registers{};
    registers[kStackPointer] = 1000;
    return evaluate(readerOf(expression), 500, registers, memory);
}

std::optional<CfiRow> rowOf(const Bytes& instructions, std::uintptr_t address = 100) {
    const FrameDescription description{.code = {0, 101},
                                       .instructions = readerOf(instructions),
                                       .codeFactor = 1,
                                       .dataFactor = -8};
    CfiRow row;
    if (!runCfi(description, address, row)) return std::nullopt;
    return row;
}

TEST(Expression, Computes) {
    EXPECT_EQ(valueOf({0x77, 0x78}), 992U);                        // rsp - 8
    EXPECT_EQ(valueOf({0x38, 0x1c, 0x09, 0xe0, 0x1a}), 480U);      // (CFA - 8) & -32
    EXPECT_EQ(valueOf({0x77, 0, 0x33, 0x38, 0x1e, 0x22}), 1024U);  // rsp + 3 * 8
    EXPECT_EQ(valueOf({0x09, 0xff, 0x31, 0x2d}), 1U);              // -1 < 1
    EXPECT_EQ(valueOf({0x32, 0x37, 0x16, 0x1c}), 5U);              // 2, 7, swap, minus
}

TEST(Expression, RefusesWhatItCannotDoSafely) {
    EXPECT_FALSE(valueOf({0x2f, 0xfd, 0xff}));  // a jump to itself
    EXPECT_FALSE(valueOf({0x22}));              // too few operands
    EXPECT_FALSE(valueOf(Bytes(100, 0x30)));    // too many
    EXPECT_FALSE(valueOf({0x0c, 1}));           // cut short
    EXPECT_FALSE(valueOf({0x09, 0xf8, 0x06}));  // a load from address -8
}

TEST(Cfi, RecallsARememberedRow) {
    // CFA = rsp + 32; at 4: remember, CFA = rsp + 8; at 6: recall
    const Bytes instructions{0x0c, 7, 32, 0x44, 0x0a, 0x0e, 8, 0x42, 0x0b};
    EXPECT_EQ(rowOf(instructions, 3).value().cfa.offset, 32);
    EXPECT_EQ(rowOf(instructions, 4).value().cfa.offset, 8);
    EXPECT_EQ(rowOf(instructions, 6).value().cfa.offset, 32);
}

TEST(Cfi, RefusesMalformedInstructions) {
    EXPECT_FALSE(rowOf({0x0b}));                                // nothing to recall
    EXPECT_FALSE(rowOf(Bytes(100, 0x0a)));                      // too much to remember
    EXPECT_FALSE(rowOf({0x0f, 9, 0x77}));                       // an expression that is cut short
    EXPECT_FALSE(rowOf({0x0e, 0xff, 0xff, 0xff, 0xff, 0x7f}));  // a frame of 32 GiB
    EXPECT_FALSE(rowOf({0x3f, 0}));                             // unknown
}

TEST(Cfi, StaysWithinRandomBytes) {
    std::mt19937 random(1);
    for (int round = 0; round < 20'000; ++round) {
        Bytes bytes(random() % 12);
        for (auto& byte : bytes) byte = random() % (random() % 2 == 0 ? 0x38 : 0x100);
        valueOf(bytes);
        const Location cfa = rowOf(bytes).value_or(CfiRow{}).cfa;
        ASSERT_LE(cfa.base, kRegisterCount);
        if (cfa.kind != Location::Kind::IsExpression) continue;
        ASSERT_LE(cfa.offset + cfa.expressionSize, std::ssize(bytes));
    }
}

}  // namespace
}  // namespace tidemark::client
