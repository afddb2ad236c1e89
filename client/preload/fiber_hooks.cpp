// Each saved context is tagged with its fiber, in words of ucontext_t that glibc and the kernel
// leave unused. So there is no table to keep, and it does not matter if a context is copied, is
// resumed by another thread or after a fork, or shares its stack with other fibers.
//
// The hooks are trampolines. A wrapper's frame would be saved in the context, and would be gone if
// the program resumed that context a second time.
#include "client/preload/fiber_hooks.hpp"

#include <bit>
#include <cstring>

#include "client/preload/hook.hpp"
#include "client/preload/trampoline.hpp"
#include "client/recorder/running_fiber.hpp"

// A fiber's function returns to glibc, which goes on to uc_link by a call that no hook sees. So it
// is made to return here first. glibc keeps the address of the link in rbx.
asm(".pushsection .text\n"
    ".type fiberExit, @function\n"
    "fiberExit:\n"
    ".cfi_startproc\n"
    ".cfi_undefined rip\n"
    "nop\n"  // unwinders look at the byte before a return address
    ".globl afterFiberFunction\n"
    ".hidden afterFiberFunction\n"
    "afterFiberFunction:\n"
    "mov (%rbx), %rdi\n"
    "and $-16, %rsp\n"
    "call beforeFiberLink\n"
    "jmp *%rax\n"
    ".cfi_endproc\n"
    ".size fiberExit, . - fiberExit\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char afterFiberFunction[];

namespace tidemark::client {
namespace {

// Its address is kept inverted, so that it hides no leak from the scan.
struct FiberStack {
    std::uintptr_t invertedBegin;
    std::uintptr_t bytes;  // 0 for a thread's own stack

    bool excludes(std::uintptr_t address) const {
        return bytes != 0 && address - ~invertedBegin > bytes;
    }
};
[[gnu::tls_model("initial-exec")]] constinit thread_local FiberStack runningStack{};

struct FiberTag {
    std::uint64_t key;
    FiberStack stack;
    // Tells a tag from what was left in a context that the kernel or the program itself has filled.
    std::uint64_t seal;
};
static_assert(sizeof(FiberTag) <= sizeof(mcontext_t::__reserved1));

// `place` is the context's stack pointer. For a new fiber, which has none yet, it is the function.
std::uint64_t sealOf(std::uint64_t key, std::uint64_t place) { return fiberKeyOf(key + place); }

void setTag(ucontext_t& context, const FiberTag& tag) {
    std::memcpy(context.uc_mcontext.__reserved1, &tag, sizeof tag);
}

std::uintptr_t registerOf(const ucontext_t& context, int name) {
    return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[name]);
}

void tagWithRunningFiber(const InterceptedCall& call) {
    auto* const context = reinterpret_cast<ucontext_t*>(call.arguments[0]);
    if (context == nullptr) return;
    const std::uint64_t key =
        runningFiber.switchedTo != 0 ? runningFiber.switchedTo : ownFiberKey();
    setTag(*context, {key, runningStack, sealOf(key, call.stackPointer())});
}

void switchToFiber(std::uint64_t key, FiberStack stack) {
    runningFiber.switchedTo = key != ownFiberKey() ? key : 0;
    runningStack = stack;
    if (runningFiber.declared == 0 && hasBegunScope.load(std::memory_order_relaxed))
        record([](ThreadRecorder& thread) { writeRunningFiber(thread); });
}

// Some libraries start a fiber with swapcontext, and then switch with longjmp. Their fibers cannot
// be told apart, but the thread must get its own zones back.
void noteUntaggedJump(std::uintptr_t stackPointer) {
    if (runningStack.excludes(stackPointer)) switchToFiber(ownFiberKey(), {});
}

const void* noteLongJump(const InterceptedCall& call, const void* function) {
    if (runningStack.bytes == 0) return function;
    // glibc mixes the saved stack pointer with the thread's pointer guard.
    constexpr std::size_t kStackPointerWord = 6;
    constexpr std::size_t kPointerGuardWord = 6;
    const auto* const saved = reinterpret_cast<const std::uintptr_t*>(call.arguments[0]);
    const auto* const descriptor = static_cast<const std::uintptr_t*>(__builtin_thread_pointer());
    noteUntaggedJump(std::rotr(saved[kStackPointerWord], 17) ^ descriptor[kPointerGuardWord]);
    return function;
}

// Where glibc makes a fiber's function return to.
constinit std::atomic<std::uintptr_t> glibcFiberExit = 0;

// A shadow stack would take a changed return address for an attack.
[[gnu::constructor]] void findGlibcFiberExit() {
    if (isSanitized() || hasShadowStack()) return;
    std::array<std::uintptr_t, 16> stack{};
    ucontext_t context{};
    context.uc_stack = {stack.data(), 0, sizeof stack};
    reinterpret_cast<decltype(&makecontext)>(next().makecontext)(&context, nullptr, 0);
    glibcFiberExit = *reinterpret_cast<const std::uintptr_t*>(registerOf(context, REG_RSP));
    fiberReturnAddress = reinterpret_cast<std::uintptr_t>(afterFiberFunction);
}

// Without a link the process ends with the fiber, so there is no switch to see.
void catchReturnOf(const ucontext_t& fresh) {
    auto& returnAddress = *reinterpret_cast<std::uintptr_t*>(registerOf(fresh, REG_RSP));
    if (fresh.uc_link != nullptr && fiberReturnAddress != 0 && returnAddress == glibcFiberExit)
        returnAddress = fiberReturnAddress;
}

void noteSwitchTo(std::uintptr_t address) {
    const auto* const context = reinterpret_cast<const ucontext_t*>(address);
    if (context == nullptr) return;
    FiberTag tag;
    std::memcpy(&tag, context->uc_mcontext.__reserved1, sizeof tag);
    if (tag.seal == sealOf(tag.key, registerOf(*context, REG_RIP)))
        catchReturnOf(*context);
    else if (tag.seal != sealOf(tag.key, registerOf(*context, REG_RSP)))
        return noteUntaggedJump(registerOf(*context, REG_RSP));
    switchToFiber(tag.key, tag.stack);
}

void noteFiberEnd(std::uint64_t key) {
    if (hasBegunScope.load(std::memory_order_relaxed)) recordFiberEnd(key);
}

}  // namespace

// The same context on the same stack has the same key, so the fiber that had both is over. Neither
// alone tells that: fibers may take turns on one stack, or be made in one variable and copied.
void noteNewFiber(ucontext_t& context, std::uintptr_t function) {
    const auto stack = reinterpret_cast<std::uintptr_t>(context.uc_stack.ss_sp);
    const std::uint64_t key =
        fiberKeyOf(fiberKeyOf(reinterpret_cast<std::uintptr_t>(&context)) + stack);
    noteFiberEnd(key);
    setTag(context, {key, {~stack, context.uc_stack.ss_size}, sealOf(key, function)});
}

}  // namespace tidemark::client

using namespace tidemark::client;

extern "C" [[gnu::used]] std::uintptr_t beforeFiberLink(std::uintptr_t link) {
    if (runningFiber.switchedTo != 0) noteFiberEnd(runningFiber.switchedTo);
    noteSwitchTo(link);
    return glibcFiberExit;
}

TIDEMARK_TRAMPOLINE(getcontext, call) {
    tagWithRunningFiber(call);
    return next().getcontext;
}

TIDEMARK_TRAMPOLINE(setcontext, call) {
    noteSwitchTo(call.arguments[0]);
    return next().setcontext;
}

TIDEMARK_TRAMPOLINE(swapcontext, call) {
    tagWithRunningFiber(call);
    if (call.arguments[1] != call.arguments[0]) noteSwitchTo(call.arguments[1]);
    return next().swapcontext;
}

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's names
TIDEMARK_TRAMPOLINE(longjmp, call) { return noteLongJump(call, next().longjmp); }
TIDEMARK_TRAMPOLINE(_longjmp, call) { return noteLongJump(call, next().bsdLongjmp); }
TIDEMARK_TRAMPOLINE(siglongjmp, call) { return noteLongJump(call, next().siglongjmp); }
// What _FORTIFY_SOURCE turns the others into.
TIDEMARK_TRAMPOLINE(__longjmp_chk, call) { return noteLongJump(call, next().checkedLongjmp); }
// NOLINTEND(bugprone-reserved-identifier)
