// A system call that passes by the C library, and so by errno and by every hook and sanitizer.
#pragma once

#include <sys/syscall.h>
#include <array>
#include <cstdint>
#include <type_traits>

namespace tidemark::client {

// Returns the result, or minus the error.
template <class... Arguments>
[[gnu::always_inline]] inline long rawCall(long number, Arguments... arguments) {
    [[maybe_unused]] const auto word = [](auto argument) {
        if constexpr (std::is_pointer_v<decltype(argument)>)
            return reinterpret_cast<long>(argument);
        else
            return static_cast<long>(argument);
    };
    const std::array<long, 5> words{word(arguments)...};
    asm volatile("mov %4, %%r10; mov %5, %%r8; syscall"
                 : "+a"(number)
                 : "D"(words[0]), "S"(words[1]), "d"(words[2]), "rme"(words[3]), "rme"(words[4])
                 : "rcx", "r8", "r10", "r11", "memory");
    return number;
}

}  // namespace tidemark::client
