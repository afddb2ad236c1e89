#include "client/python/interpreter.hpp"

#include <unistd.h>
#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "client/stacks/eh_frame.hpp"

// Weak, so each is null unless the process has it. The loader then keeps its library loaded.
#pragma GCC visibility push(default)
[[gnu::weak]] const char* pyVersion() asm("Py_GetVersion");
[[gnu::weak]] void pyEvalLoop() asm("_PyEval_EvalFrameDefault");
[[gnu::weak]] std::uintptr_t pyThreadState() asm("PyGILState_GetThisThreadState");
[[gnu::weak]] int pyIsFinalizing() asm("Py_IsFinalizing");
[[gnu::weak]] int pyIsFinalizingBefore313() asm("_Py_IsFinalizing");
[[gnu::weak]] void pyOnlyIfFreeThreaded() asm("_Py_DecRefShared");
[[gnu::weak]] void pyOnlyIfDebug() asm("_Py_NegativeRefcount");
[[gnu::weak]] void pyIfTracingBefore313() asm("_Py_ForgetReference");
[[gnu::weak]] extern char pyCodeType[] asm("PyCode_Type");
#pragma GCC visibility pop

namespace tidemark::client::python {

constinit std::atomic<Interpreter*> interpreter = nullptr;

namespace {

using Destructor = void (*)(std::uintptr_t object);

constinit Interpreter found{};
constinit Destructor freeCode = nullptr;
constinit std::atomic_flag searched;
constinit std::array<char, 200> note{};
constinit std::atomic<std::size_t> noteBytes = 0;

void refuse(const char* reason) {
    const char* const version = pyVersion();
    const int digits = static_cast<int>(std::min<std::size_t>(std::strcspn(version, " "), 20));
    std::snprintf(note.data(), note.size(), "Python %.*s %s, so stacks have native frames only",
                  digits, version, reason);
    noteBytes = std::strlen(note.data());
}

// Alphas and betas still change their layout, and 3.11.0 frees frames before it unlinks them.
const Layout* layoutOf(const char* version) {
    if (std::strncmp(version, "3.", 2) != 0) return nullptr;
    char* rest = nullptr;
    const long minor = std::strtol(version + 2, &rest, 10);
    if (*rest != '.') return nullptr;
    const long micro = std::strtol(rest + 1, &rest, 10);
    if (*rest == 'a' || *rest == 'b' || (minor == 11 && micro == 0)) return nullptr;
    const auto* const layout = std::ranges::find(kLayouts, minor, &Layout::minor);
    return layout == kLayouts.end() ? nullptr : layout;
}

AddressRange functionAt(const ElfImage& image, std::uintptr_t address) {
    const auto description = findFrameDescription(image, address);
    return description ? description->code : AddressRange{};
}

// It has no symbol, but most jumps out of the function lead to it. Bytes that only look like a
// jump are outvoted.
AddressRange coldPartOf(const ElfImage& image, AddressRange function) {
    const AddressRange segment = image.segmentAt(function.begin);
    AddressRange leader;
    int lead = 0;
    for (std::uintptr_t at = function.begin; at + 6 <= function.end; ++at) {
        const auto opcode = peek<std::uint16_t>(at);
        const bool isJump = opcode >> 8 == 0xE9 || (opcode & 0xF0FF) == 0x800F;
        const std::uintptr_t target = at + 6 + peek<std::int32_t>(at + 2);
        if (!isJump || function.contains(target) || !segment.contains(target)) continue;
        if (lead == 0) leader = functionAt(image, target);
        lead += lead == 0 || leader.contains(target) ? 1 : -1;
    }
    constexpr int kClearLead = 8;
    return lead >= kClearLead ? leader : AddressRange{};
}

bool isPythonAlone(const LoadedModule& binary) {
    std::array<char, PATH_MAX> executable{};
    std::string_view path = binary.path;
    if (path.empty() && readlink("/proc/self/exe", executable.data(), executable.size() - 1) > 0)
        path = executable.data();
    path.remove_prefix(path.rfind('/') + 1);
    return path.starts_with("python") || path.starts_with("libpython");
}

void countAndFreeCode(std::uintptr_t code) {
    found.freedAt(code).fetch_add(1, std::memory_order_relaxed);
    found.allFreedCode.fetch_add(1, std::memory_order_relaxed);
    freeCode(code);
}

// A new code object often has the address, and the names' addresses, of one just freed. Counting
// frees tells them apart without hashing their contents at every event.
void watchCodeObjects() {
    const std::atomic_ref destructor(*reinterpret_cast<Destructor*>(pyCodeType + kTypeDealloc));
    freeCode = destructor.load();
    destructor.store(countAndFreeCode);
}

}  // namespace

void findInterpreter() {
    if (pyVersion == nullptr || searched.test_and_set()) return;
    const Layout* const layout = layoutOf(pyVersion());
    if (layout == nullptr) return refuse("is not among the versions known (3.10, 3.11.1 to 3.14)");
    if (pyOnlyIfFreeThreaded != nullptr) return refuse("is a free-threaded build");
    if (pyOnlyIfDebug != nullptr || (layout->minor < 13 && pyIfTracingBefore313 != nullptr))
        return refuse("is a debug build");

    found.layout = *layout;
    found.threadState = pyThreadState;
    found.isFinalizing = layout->minor >= 13 ? pyIsFinalizing : pyIsFinalizingBefore313;
    const auto evalLoop = reinterpret_cast<std::uintptr_t>(pyEvalLoop);
    const auto image = ElfImage::at(evalLoop);
    if (!image || found.threadState == nullptr || found.isFinalizing == nullptr ||
        pyCodeType == nullptr)
        return refuse("does not export its functions");
    found.evalLoop = functionAt(*image, evalLoop);
    if (found.evalLoop.begin != evalLoop) return refuse("has no unwind tables");
    found.coldEvalLoop = coldPartOf(*image, found.evalLoop);
    if (const LoadedModule binary = image->describe(); isPythonAlone(binary))
        found.ownBinary = {binary.begin, binary.end};
    watchCodeObjects();
    interpreter = &found;
}

std::string_view whyUnreadable() { return {note.data(), noteBytes}; }

}  // namespace tidemark::client::python
