// Hooks that see the caller's registers, and then jump to the real function, so that they leave no
// frame on the stack.
//
//   TIDEMARK_TRAMPOLINE(exit, call) { ...; return next().exit; }
#pragma once

#include "client/rings/scan_channel.hpp"

namespace tidemark::client {

// As the trampoline pushes them.
struct InterceptedCall {
    std::array<std::uint64_t, 6> arguments;  // the real function gets any changes
    std::uint64_t rax;
    std::uint64_t rbx;
    std::uint64_t rbp;
    std::array<std::uint64_t, 4> r12To15;
    std::uint64_t returnAddress;

    std::uint64_t stackPointer() const { return reinterpret_cast<std::uintptr_t>(this + 1); }
    // The caller keeps nothing in the other registers across a call.
    ThreadPosition position() const {
        return {{0, 0, 0, rbx, 0, 0, rbp, stackPointer(), 0, 0, 0, 0, r12To15[0], r12To15[1],
                 r12To15[2], r12To15[3], returnAddress}};
    }
};

}  // namespace tidemark::client

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define TIDEMARK_TRAMPOLINE(name, call)                                               \
    asm(".pushsection .text\n"                                                        \
        ".globl " #name                                                               \
        "\n"                                                                          \
        ".type " #name ", @function\n" #name                                          \
        ":\n"                                                                         \
        ".cfi_startproc\n"                                                            \
        "endbr64\n"                                                                   \
        ".irp saved, r15, r14, r13, r12, rbp, rbx, rax, r9, r8, rcx, rdx, rsi, rdi\n" \
        "push %\\saved\n"                                                             \
        ".cfi_adjust_cfa_offset 8\n"                                                  \
        ".endr\n"                                                                     \
        "mov %rsp, %rdi\n"                                                            \
        "call before_" #name                                                          \
        "\n"                                                                          \
        "mov %rax, %r11\n"                                                            \
        ".irp saved, rdi, rsi, rdx, rcx, r8, r9, rax, rbx, rbp, r12, r13, r14, r15\n" \
        "pop %\\saved\n"                                                              \
        ".cfi_adjust_cfa_offset -8\n"                                                 \
        ".endr\n"                                                                     \
        "jmp *%r11\n"                                                                 \
        ".cfi_endproc\n"                                                              \
        ".size " #name ", . - " #name                                                 \
        "\n"                                                                          \
        ".popsection");                                                               \
    extern "C" [[gnu::used]] const void* before_##name(tidemark::client::InterceptedCall& call)
// NOLINTEND(bugprone-macro-parentheses)
