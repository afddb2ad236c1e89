// Runs functions whose first instructions were moved, and compares them with the originals.
#include "server/host/hooks/function_start.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <cstring>

namespace tidemark::server {
namespace {

using protocol::Bytes;

// Each takes a number in edi, and returns one in eax.
struct Sample {
    const char* name;
    Bytes code;
    std::size_t size = code.size();  // the rest is data or padding
};

const Sample kMovable[] = {
    // mov %edi,%eax; add $7,%eax; ret
    {"plain", {0x89, 0xF8, 0x83, 0xC0, 0x07, 0xC3}},
    {"endbr64", {0xF3, 0x0F, 0x1E, 0xFA, 0x89, 0xF8, 0x83, 0xC0, 0x07, 0xC3}},
    // test %edi,%edi; je 1f; lea 1(%rdi),%eax; ret; 1: mov $9,%eax; ret
    {"short branch", {0x85, 0xFF, 0x74, 0x04, 0x8D, 0x47, 0x01, 0xC3, 0xB8, 9, 0, 0, 0, 0xC3}},
    // imul $3,2f(%rip),%eax; add %edi,%eax; ret; 2: .long 5
    {"data by distance", {0x6B, 0x05, 3, 0, 0, 0, 0x03, 0x01, 0xF8, 0xC3, 5, 0, 0, 0}, 10},
    // push %rbx; call 1f; pop %rbx; ret; 1: mov (%rsp),%eax; add %edi,%eax; ret
    {"call", {0x53, 0xE8, 2, 0, 0, 0, 0x5B, 0xC3, 0x8B, 0x04, 0x24, 0x01, 0xF8, 0xC3}},
    // mov %edi,%eax; ret; and padding
    {"padded", {0x89, 0xF8, 0xC3, 0x0F, 0x1F, 0x00}, 3}};

const Sample kUnmovable[] = {{"too short", {0x89, 0xF8, 0xC3, 0x89, 0xF8, 0xC3}, 3},
                             // xor %eax,%eax; 1: inc %eax; dec %edi; jg 1b; ret
                             {"loop", {0x31, 0xC0, 0xFF, 0xC0, 0xFF, 0xCF, 0x7F, 0xFA, 0xC3}},
                             // push %rbx; call *%rdi; pop %rbx; nop; ret
                             {"call by register", {0x53, 0xFF, 0xD7, 0x5B, 0x90, 0xC3}},
                             // jrcxz 1f; mov %edi,%eax; nop; 1: ret
                             {"jrcxz", {0xE3, 0x03, 0x89, 0xF8, 0x90, 0xC3}},
                             {"no code", {0x89, 0xF8, 0x83, 0xC0, 0x07, 0x06}}};

TEST(FunctionStart, DoesTheSameAfterItIsMoved) {
    constexpr std::size_t kBytes = 4096;
    auto* const page = static_cast<std::uint8_t*>(mmap(
        nullptr, kBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ASSERT_NE(page, MAP_FAILED);
    const auto bias = reinterpret_cast<std::uintptr_t>(page);
    const auto results = [&] {
        const auto function = reinterpret_cast<int (*)(int)>(page);
        return std::vector{function(0), function(1), function(40)};
    };
    for (const Sample& sample : kMovable) {
        std::ranges::copy(sample.code, page);
        const std::vector<int> before = results();
        const std::optional<FunctionStart> start = findMovableStart(0, sample.code, sample.size);
        ASSERT_TRUE(start) << sample.name;
        CodeWriter moved(bias + kBytes / 2);
        CodeWriter jump(bias + start->address);
        jump.addJump(addMovedStart(moved, *start, bias));
        std::ranges::copy(moved.bytes(), page + kBytes / 2);
        std::memset(page + start->address, 0xCC, start->bytes.size());
        std::ranges::copy(jump.bytes(), page + start->address);
        EXPECT_EQ(results(), before) << sample.name;
    }
    munmap(page, kBytes);
}

TEST(FunctionStart, IsLeftAloneWhereAJumpWouldBreakIt) {
    for (const Sample& sample : kUnmovable)
        EXPECT_FALSE(findMovableStart(0, sample.code, sample.size)) << sample.name;
}

}  // namespace
}  // namespace tidemark::server
