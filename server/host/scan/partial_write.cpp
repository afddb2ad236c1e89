#include "server/host/scan/partial_write.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <bit>
#include <span>

#include "client/collector/procfs.hpp"
#include "server/host/scan/root_areas.hpp"
#include "server/host/scan/stopped_process.hpp"

namespace tidemark::server {
namespace {

using TracedWords = std::array<std::uint64_t, 3>;

// It makes the call for the rest, and returns to the program with the sum of both counts.
constexpr auto kFinishingCode = std::bit_cast<TracedWords>(std::array<std::uint8_t, 24>{
    0x0F, 0x05,        // syscall
    0x48, 0x85, 0xC0,  // test %rax, %rax
    0x79, 0x02,        // jns past the next
    0x31, 0xC0,        // xor %eax, %eax
    0x59,              // pop %rcx
    0x48, 0x01, 0xC8,  // add %rcx, %rax
    0x5E,              // pop %rsi
    0x5A,              // pop %rdx
    0x59,              // pop %rcx
    0x5C,              // pop %rsp
    0xFF, 0xE1,        // jmp *%rcx
});

bool pokeWords(pid_t thread, std::uint64_t address, std::span<const std::uint64_t> words) {
    for (const std::uint64_t word : words) {
        if (ptrace(PTRACE_POKEDATA, thread, address, word) != 0) return false;
        address += sizeof word;
    }
    return true;
}

// The end of the vDSO's last page is in no use, and is never unmapped. Returns 0 if it has no room.
std::uint64_t placeFinishingCode(pid_t thread) {
    const std::string maps = client::procfs::readFile(fmt::format("/proc/{}/maps", thread));
    const std::size_t name = maps.find(" [vdso]\n");
    if (name == std::string::npos) return 0;
    const std::size_t dash = maps.find('-', maps.rfind('\n', name) + 1);
    const std::uint64_t place = std::strtoull(&maps[dash + 1], nullptr, 16) - sizeof kFinishingCode;
    TracedWords found{};
    for (std::size_t word = 0; word < found.size(); ++word)
        found[word] = ptrace(PTRACE_PEEKDATA, thread, place + 8 * word, nullptr);
    if (found == kFinishingCode) return place;
    return found == TracedWords{} && pokeWords(thread, place, kFinishingCode) ? place : 0;
}

bool isBlockingDescriptor(pid_t thread, int descriptor) {
    constexpr std::string_view kField = "flags:";
    const std::string info =
        client::procfs::readFile(fmt::format("/proc/{}/fdinfo/{}", thread, descriptor));
    const std::size_t at = info.find(kField);
    return at != std::string::npos &&
           (std::strtoul(&info[at + kField.size()], nullptr, 8) & O_NONBLOCK) == 0;
}

}  // namespace

void resumePartialWrite(pid_t thread, user_regs_struct registers) {
    const bool mayBlock = registers.orig_rax == SYS_write ||
                          (registers.orig_rax == SYS_sendto && (registers.r10 & MSG_DONTWAIT) == 0);
    const std::uint64_t sent = registers.rax;
    if (!mayBlock || static_cast<long>(sent) <= 0 || sent >= registers.rdx ||
        !isBlockingDescriptor(thread, static_cast<int>(registers.rdi)))
        return;
    const std::array<std::uint64_t, 5> saved{sent, registers.rsi, registers.rdx, registers.rip,
                                             registers.rsp};
    const std::uint64_t code = placeFinishingCode(thread);
    registers.rsp -= kRedZoneBytes + sizeof saved;
    if (code == 0 || !pokeWords(thread, registers.rsp, saved)) return;
    registers.rsi += sent;
    registers.rdx -= sent;
    registers.rip = code + 2;
    // The kernel then makes the call, unless a signal's handler runs, as it would have ended it.
    registers.rax = restart::kUnlessHandled;
    ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
}

}  // namespace tidemark::server
