// What the unwinder knows of x86-64 Linux.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tidemark::client {

inline constexpr std::uintptr_t kPageSize = 4096;
inline constexpr std::uintptr_t kWordSize = sizeof(std::uintptr_t);

constexpr std::uintptr_t pageOf(std::uintptr_t address) { return address & -kPageSize; }

// DWARF's register numbers.
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kProgramCounter = 16;
inline constexpr unsigned kRegisterCount = 17;

using Registers = std::array<std::uintptr_t, kRegisterCount>;

// Where the kernel saves the interrupted registers, from the signal trampoline's stack pointer.
inline constexpr std::uintptr_t kSignalFramePointer = 120;
inline constexpr std::uintptr_t kSignalStackPointer = 160;
inline constexpr std::uintptr_t kSignalProgramCounter = 168;

// Stores the registers that calls preserve, as they are in the function that this is inlined into.
[[gnu::always_inline]] inline void storeRegisters(Registers& registers) {
    asm volatile(
        "movq %%rbx, 3*8(%0)\n"
        "movq %%rbp, 6*8(%0)\n"
        "movq %%rsp, 7*8(%0)\n"
        "movq %%r12, 12*8(%0)\n"
        "movq %%r13, 13*8(%0)\n"
        "movq %%r14, 14*8(%0)\n"
        "movq %%r15, 15*8(%0)\n"
        "leaq 0(%%rip), %%rax\n"
        "movq %%rax, 16*8(%0)\n"
        :
        : "D"(registers.data())
        : "rax", "memory");
}

// Asks the kernel whether the word at `address` can be read. Leaves errno alone. If seccomp forbids
// every way to ask, it knows only the first thread's stack.
bool isReadable(std::uintptr_t address);
bool canProbeMemory();

// Whether the bytes before `address` are readable, and spell a call instruction.
bool followsCall(std::uintptr_t address);

// An address just above all frames on the stack that the calling thread started with.
std::uintptr_t topOfOwnStack();

}  // namespace tidemark::client
