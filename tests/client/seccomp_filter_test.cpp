// Tidemark's reading of a seccomp filter, beside the kernel's.
#include "client/system/seccomp_filter.hpp"

#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <random>
#include <thread>

#include "client/system/raw_call.hpp"

namespace tidemark::client {
namespace {

using Filter = std::vector<sock_filter>;
using FilterArguments = std::array<std::uint64_t, 2>;

sock_filter filterStep(int code, std::uint32_t operand = 0, std::size_t ifSo = 0,
                       std::size_t ifNot = 0) {
    return {static_cast<std::uint16_t>(code), static_cast<std::uint8_t>(ifSo),
            static_cast<std::uint8_t>(ifNot), operand};
}

// It judges getppid by its first two arguments, and allows all other calls.
Filter randomFilter(std::mt19937& random) {
    constexpr std::size_t kRandomSteps = 14;
    constexpr std::array kOperations{BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR,
                                     BPF_XOR, BPF_LSH, BPF_RSH, BPF_NEG};
    constexpr std::array kComparisons{BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    const auto below = [&](std::size_t end) { return static_cast<std::uint32_t>(random() % end); };
    const auto verdict = [&] {
        return filterStep(BPF_RET, below(2) == 0 ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | EPERM);
    };
    Filter filter{filterStep(BPF_LD | BPF_ABS), filterStep(BPF_JMP | BPF_JEQ, SYS_getppid, 1),
                  filterStep(BPF_RET, SECCOMP_RET_ALLOW), filterStep(BPF_ST, 0),
                  filterStep(BPF_ST, 1)};
    for (std::size_t left = kRandomSteps; left > 0; --left) {
        const int operation = kOperations[below(kOperations.size())];
        const int source = below(2) == 0 ? BPF_K : BPF_X;
        const std::array choices{
            filterStep(BPF_LD | BPF_ABS, offsetof(seccomp_data, args) + 4 * below(4)),
            filterStep(BPF_LD | BPF_ABS, offsetof(seccomp_data, args) + 8 * below(2)),
            filterStep((below(2) == 0 ? BPF_LD : BPF_LDX) | (below(2) == 0 ? BPF_IMM : BPF_MEM),
                       below(2)),
            filterStep(below(2) == 0 ? BPF_ST : BPF_STX, below(2)),
            filterStep(BPF_MISC | (below(2) == 0 ? BPF_TAX : BPF_TXA)),
            filterStep(BPF_ALU | operation | (operation == BPF_NEG ? 0 : source), below(4)),
            filterStep(BPF_JMP | kComparisons[below(4)] | source, below(4), below(left),
                       below(left)),
            filterStep(BPF_JMP | kComparisons[below(4)], below(4), below(left), below(left)),
            below(4) == 0 ? filterStep(BPF_JMP | BPF_JA, below(left)) : verdict()};
        filter.push_back(choices[below(choices.size())]);
    }
    filter.push_back(verdict());
    return filter;
}

// A filter holds only for the thread that installs it.
std::vector<bool> askKernel(Filter filter, const std::vector<FilterArguments>& calls) {
    std::vector<bool> allowed;
    std::thread([&] {
        const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
        rawCall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1);
        if (rawCall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0) return;
        for (const FilterArguments& call : calls)
            allowed.push_back(rawCall(SYS_getppid, call[0], call[1]) >= 0);
    }).join();
    return allowed;
}

TEST(SeccompFilter, IsReadAsTheKernelReadsIt) {
    std::vector<FilterArguments> calls;
    for (const std::uint64_t first : {0UL, 1UL, 3UL, 2UL << 32})
        for (const std::uint64_t second : {0UL, 2UL, ~0UL}) calls.push_back({first, second});
    std::mt19937 random(14);
    int knownInPart = 0;
    for (int round = 0; round < 300; ++round) {
        const Filter filter = randomFilter(random);
        const std::vector<bool> allowed = askKernel(filter, calls);
        ASSERT_EQ(allowed.size(), calls.size()) << round;
        for (std::size_t index = 0; index < calls.size(); ++index) {
            const auto [first, second] = calls[index];
            ASSERT_EQ(alwaysAllows(filter, {SYS_getppid, {first, second}}), allowed[index])
                << round;
            if (!alwaysAllows(filter, {SYS_getppid, {first}})) continue;
            ++knownInPart;
            ASSERT_TRUE(allowed[index]) << round;
        }
    }
    EXPECT_GT(knownInPart, 1000);
}

TEST(SeccompFilter, ForbidsOnlyWhatUsesItsCalls) {
    const auto forbiddenWithout = [](int call) {
        return needsForbiddenBy(Filter{filterStep(BPF_LD | BPF_ABS),
                                       filterStep(BPF_JMP | BPF_JEQ, call, 1),
                                       filterStep(BPF_RET, SECCOMP_RET_ALLOW),
                                       filterStep(BPF_RET, SECCOMP_RET_KILL_PROCESS)}) &
               need::kListed;
    };
    EXPECT_EQ(forbiddenWithout(SYS_mount), 0U);
    EXPECT_EQ(forbiddenWithout(SYS_mremap), need::kMapPiece);
    EXPECT_EQ(forbiddenWithout(SYS_futex), need::kWake | need::kWait | need::kProbeByFutex);
}

}  // namespace
}  // namespace tidemark::client
