#include "shapes.hpp"

#include <alloca.h>

#include <array>
#include <csignal>
#include <cstdlib>

namespace tidemark::client::test {

struct Descent {
    std::span<const Call> path;
    const Leaf& leaf;
};

using Next = void (*)(const Descent&);
extern "C" void callWithFrameInRbx(const Descent& rest, Next next);
extern "C" void callWithFrameBehindExpression(const Descent& rest, Next next);

namespace {

void next(const Descent& descent);

void keep(const void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

template <std::size_t Size, std::size_t Alignment = 8>
[[gnu::noinline]] void withLocals(const Descent& rest) {
    alignas(Alignment) std::array<char, Size> locals;
    keep(&locals);
    next(rest);
}

[[gnu::noinline]] void clobberFramePointer(const Descent& rest) {
    asm volatile("rdtsc; movq %%rax, %%rbp" : : : "rax", "rdx", "rbp");
    next(rest);
}

[[gnu::noinline]] void withAlloca(const Descent& rest, std::size_t size) {
    keep(alloca(size));
    next(rest);
}

[[gnu::noinline]] void takeOnStack(Descent rest) { next(rest); }

[[gnu::noinline]] void realigned(const Descent& rest, std::size_t size) {
    alignas(64) std::array<char, 64> locals;
    keep(&locals);
    keep(alloca(size));
    takeOnStack(rest);
}

[[gnu::noinline]] void throughQsort(const Descent& rest) {
    std::array pair{&rest, &rest};
    std::qsort(pair.data(), pair.size(), sizeof(void*), [](const void* left, const void*) {
        next(**static_cast<const Descent* const*>(left));
        return 0;
    });
}

[[gnu::noinline]] void inCatch(const Descent& rest) {
    try {
        throw 1;
    } catch (int) {
        next(rest);
    }
}

[[gnu::noinline]] void whileUnwinding(const Descent& rest) {
    struct Guard {
        const Descent& descent;
        ~Guard() { next(descent); }
    };
    try {
        const Guard guard{rest};
        throw 1;
    } catch (int) {
    }
}

[[gnu::noinline]] void inSignalHandler(const Descent& rest, int flags) {
    static thread_local const Descent* pending = nullptr;
    pending = &rest;
    struct sigaction action {};
    action.sa_handler = [](int) { next(*pending); };
    action.sa_flags = flags;
    sigaction(SIGTRAP, &action, nullptr);
    // For nested signals. ThreadSanitizer would ignore SA_NODEFER.
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(SIG_UNBLOCK, &trap, nullptr);
    asm volatile("int3" : : : "memory");
    pending = nullptr;
}

[[gnu::noinline]] void next(const Descent& descent) {
    if (descent.path.empty()) return descent.leaf();
    const Call call = descent.path.front();
    const Descent rest{descent.path.subspan(1), descent.leaf};
    switch (call.shape) {
        case Shape::Small: return withLocals<23>(rest);
        case Shape::SmallTwin: return withLocals<24>(rest);
        case Shape::Large: return withLocals<40'000>(rest);
        case Shape::ClobbersFramePointer: return clobberFramePointer(rest);
        case Shape::Alloca: return withAlloca(rest, call.allocaSize);
        case Shape::OverAligned: return withLocals<64, 128>(rest);
        case Shape::Realigned: return realigned(rest, call.allocaSize);
        case Shape::Qsort: return throughQsort(rest);
        case Shape::FrameInRbx: return callWithFrameInRbx(rest, next);
        case Shape::FrameBehindExpression: return callWithFrameBehindExpression(rest, next);
        case Shape::Catch: return inCatch(rest);
        case Shape::Unwinding: return whileUnwinding(rest);
        case Shape::Signal: return inSignalHandler(rest, 0);
        case Shape::SignalOnAlternateStack: return inSignalHandler(rest, SA_ONSTACK);
    }
}

}  // namespace

void descend(std::span<const Call> path, const Leaf& leaf) { next({path, leaf}); }

}  // namespace tidemark::client::test
