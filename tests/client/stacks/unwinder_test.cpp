#include "client/stacks/unwinder.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <csignal>
#include <map>
#include <random>
#include <thread>

#include "client/stacks/modules.hpp"
#include "shapes.hpp"
#include "witness.hpp"

namespace tidemark::client::test {
namespace {

constexpr unsigned kOneStackShapes = static_cast<unsigned>(Shape::SignalOnAlternateStack);

class Mapping {
public:
    explicit Mapping(std::size_t size, int protection = PROT_READ | PROT_WRITE)
        : size_(size), data_(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
    Mapping(const Mapping&) = delete;
    ~Mapping() { munmap(data_, size_); }

    void* data() const { return data_; }
    std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(data_); }
    stack_t asStack() const { return {.ss_sp = data_, .ss_size = size_}; }

private:
    std::size_t size_;
    void* data_;
};

struct Tour {
    unsigned seed = 1;
    unsigned shapes = kOneStackShapes;
    std::size_t depth = 24;
    std::vector<std::size_t> limits{Unwinder::kShallowFrames};
    int stops = 1500;
    std::size_t capacity = Unwinder::kShallowFrames;
};

// Wanders over a call tree as a program does: mostly near the leaves, and sometimes changing an
// outer call alone, which leaves the inner frames looking as they did.
void wander(std::vector<Call>& path, const Tour& tour, std::mt19937& random) {
    const auto anyCall = [&] {
        const unsigned shapes = random() % 4 == 0 ? tour.shapes : 2;
        return Call{static_cast<Shape>(random() % shapes), static_cast<std::uint8_t>(random())};
    };
    if (random() % 3 == 0 && !path.empty()) {
        path[random() % path.size()] = anyCall();
        return;
    }
    for (auto n = random() % 3; n > 0 && !path.empty(); --n) path.pop_back();
    for (auto n = random() % 3; n > 0 && path.size() < tour.depth; --n) path.push_back(anyCall());
}

void expectLikeLibunwind(const Tour& tour) {
    Unwinder unwinder;
    const Mapping room(Unwinder::bytesFor(tour.capacity));
    if (tour.capacity > unwinder.capacity())
        unwinder.moveTo(static_cast<std::byte*>(room.data()), tour.capacity);
    std::mt19937 random(tour.seed);
    std::vector<Call> path(tour.depth / 2);
    std::map<Frames, std::uint64_t> fingerprints;
    std::map<std::uint64_t, Frames> stacks;
    for (int stop = 0; stop < tour.stops; ++stop) {
        wander(path, tour, random);
        const std::size_t limit = tour.limits[random() % tour.limits.size()];
        Sighting seen;
        descend(path, [&] { seen = witness(unwinder, limit); });
        ASSERT_GE(seen.frames.size(), std::min(limit, path.size()));
        ASSERT_EQ(seen.frames, seen.expected) << "seed " << tour.seed << ", stop " << stop;
        ASSERT_FALSE(seen.isUnfinished);
        ASSERT_EQ(fingerprints.emplace(seen.frames, seen.fingerprint).first->second,
                  seen.fingerprint);
        ASSERT_EQ(stacks.emplace(seen.fingerprint, seen.frames).first->second, seen.frames);
    }
}

void runOnCoroutine(const Mapping& stack, const Leaf& body) {
    static const Leaf* running = nullptr;
    running = &body;
    ucontext_t caller;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = stack.asStack();
    coroutine.uc_link = &caller;
    makecontext(
        &coroutine, [] { (*running)(); }, 0);
    swapcontext(&caller, &coroutine);
    running = nullptr;
}

// For callers that take a plain function.
Unwinder sharedUnwinder;
Sighting lastSighting;
void captureLeaf() { lastSighting = captureAlone(sharedUnwinder); }

TEST(Unwinder, FollowsEachKindOfFrameFreshAndRepeated) {
    Unwinder unwinder;
    for (unsigned shape = 0; shape < kOneStackShapes; ++shape) {
        const std::vector<Call> path(3, {static_cast<Shape>(shape), 40});
        for (int repeat = 0; repeat < 3; ++repeat)
            descend(path, [&] {
                const Sighting seen = witness(unwinder);
                EXPECT_GT(seen.frames.size(), 6U);
                EXPECT_EQ(seen.frames, seen.expected) << "shape " << shape;
            });
    }
}

TEST(Unwinder, FollowsRandomCallTrees) {
    for (unsigned seed = 0; seed < 3; ++seed) expectLikeLibunwind({.seed = seed});
}

TEST(Unwinder, CutsOffTheOuterFrames) {
    expectLikeLibunwind({.limits = {16}});
    expectLikeLibunwind({.limits = {1, 2, 7, 32, 33, 64, 256}});
}

TEST(Unwinder, CutsOffStacksDeeperThanItCanHold) {
    expectLikeLibunwind({.shapes = 5, .depth = 260, .stops = 500});
    expectLikeLibunwind({.shapes = 5, .depth = 400, .limits = {100, 256}, .stops = 300});
}

TEST(Unwinder, FollowsDeepStacksInTheRoomThatItIsGiven) {
    expectLikeLibunwind({.shapes = kPlainShapes,
                         .depth = 2000,
                         .limits = {700, 16384},
                         .stops = 40,
                         .capacity = 16384});
}

TEST(Unwinder, AcceptsAnyFrameLimit) {
    Unwinder unwinder;
    const Sighting none = witness(unwinder, 0);
    EXPECT_TRUE(none.frames.empty());
    EXPECT_NE(none.fingerprint, 0U);
    descend(std::vector<Call>(300), [&] {
        EXPECT_EQ(witness(unwinder, SIZE_MAX).frames.size(), Unwinder::kShallowFrames);
    });
}

TEST(Unwinder, SharesRulesBetweenThreads) {
    std::vector<std::jthread> threads;
    for (unsigned seed = 0; seed < 4; ++seed)
        threads.emplace_back(expectLikeLibunwind,
                             Tour{.seed = seed, .shapes = kPlainShapes, .stops = 400});
}

TEST(Unwinder, WorksInAForkedChild) {
    expectLikeLibunwind({.stops = 50});
    const pid_t child = fork();
    if (child == 0) {
        expectLikeLibunwind({.seed = 2, .stops = 200});
        _exit(HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
}

TEST(Unwinder, CrossesFromASignalStack) {
    const Mapping memory(4 << 20);
    const stack_t stack = memory.asStack();
    stack_t previous;
    ASSERT_EQ(sigaltstack(&stack, &previous), 0);
    expectLikeLibunwind({.shapes = kOneStackShapes + 1});
    sigaltstack(&previous, nullptr);
}

TEST(Unwinder, FollowsCoroutinesWhoseStacksVanish) {
    Unwinder unwinder;
    for (unsigned round = 0; round < 2 * kPlainShapes; ++round) {
        const std::vector<Call> path(3, {static_cast<Shape>(round / 2)});
        Sighting seen;
        const Leaf body = [&] { descend(path, [&] { seen = witness(unwinder); }); };
        runOnCoroutine(Mapping((round % 3 + 1) << 20), body);
        // libunwind guesses its way on from the coroutine's entry, which ends the stack.
        ASSERT_GT(seen.frames.size(), 6U);
        EXPECT_TRUE(std::string_view(findModule(seen.frames.back())->path).ends_with("libc.so.6"));
        EXPECT_FALSE(seen.isUnfinished);
        seen.expected.resize(seen.frames.size());
        EXPECT_EQ(seen.frames, seen.expected);
        if (round % 2 == 0) continue;
        body();
        EXPECT_EQ(seen.frames, seen.expected);
    }
}

TEST(Unwinder, FollowsTheFramePointerThroughGeneratedCode) {
    // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
    constexpr std::array<std::uint8_t, 8> kCode{0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    const Mapping page(4096, PROT_READ | PROT_WRITE | PROT_EXEC);
    std::ranges::copy(kCode, static_cast<std::uint8_t*>(page.data()));
    const Frames outer = witness(sharedUnwinder).expected;
    for (int repeat = 0; repeat < 2; ++repeat) {
        reinterpret_cast<void (*)(void (*)())>(page.data())(captureLeaf);
        const Frames& frames = lastSighting.frames;
        ASSERT_EQ(frames.size(), outer.size() + 2);
        EXPECT_EQ(frames[1], page.address() + 5);
        EXPECT_EQ(Frames(frames.begin() + 3, frames.end()), Frames(outer.begin() + 1, outer.end()));
    }
}

TEST(Unwinder, EndsTheStackAtAWildFramePointer) {
    const Mapping forbidden(4096, PROT_NONE);
    const std::uintptr_t unmapped = Mapping(4096).address();
    for (const std::uintptr_t wild : {0UL, 1UL, forbidden.address(), unmapped, -8UL, -4096UL})
        for (const auto call : {callWithoutUnwindInfo, callWithFalseUnwindInfo}) {
            call(captureLeaf, wild);
            EXPECT_EQ(lastSighting.frames.size(), 2U) << wild;
            EXPECT_TRUE(lastSighting.isUnfinished) << wild;
        }
}

TEST(Unwinder, RejectsAGuessedCallerThatMadeNoCall) {
    const Mapping zeros(4096);
    const std::array<std::uintptr_t, 2> frame{0, zeros.address() + 64};
    callWithoutUnwindInfo(captureLeaf, reinterpret_cast<std::uintptr_t>(&frame));
    EXPECT_EQ(lastSighting.frames.size(), 2U);
}

TEST(Unwinder, EndsACycleOfFrames) {
    callWithFalseUnwindInfo(captureLeaf, 0);
    const std::uintptr_t returnAddress = lastSighting.frames.back() + 1;
    std::array<std::uintptr_t, 4> frames{0, returnAddress, 0, returnAddress};
    frames[0] = reinterpret_cast<std::uintptr_t>(&frames[2]);
    frames[2] = reinterpret_cast<std::uintptr_t>(&frames[0]);
    for (int repeat = 0; repeat < 2; ++repeat) {
        callWithFalseUnwindInfo(captureLeaf, frames[0]);
        EXPECT_EQ(lastSighting.frames.size(), Unwinder::kShallowFrames);
    }
}

TEST(Unwinder, ForgetsThatAnotherStackWasReadable) {
    const Mapping other(4096);
    static_cast<std::uintptr_t*>(other.data())[1] = other.address();
    for (const bool readable : {true, false}) {
        mprotect(other.data(), 4096, readable ? PROT_READ : PROT_NONE);
        callWithFalseUnwindInfo(captureLeaf, other.address());
        EXPECT_EQ(lastSighting.frames.size(), readable ? 3U : 2U);
    }
}

TEST(Unwinder, LeavesErrnoAlone) {
    static int errnoAfter = 0;
    callWithFalseUnwindInfo(
        [] {
            errno = EDOM;
            sharedUnwinder.capture(callSite(), Unwinder::kShallowFrames);
            errnoAfter = errno;
        },
        -4096UL);
    EXPECT_EQ(errnoAfter, EDOM);
}

}  // namespace
}  // namespace tidemark::client::test
