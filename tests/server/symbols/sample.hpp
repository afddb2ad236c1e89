// A small library, built with and without a build id, whose code addresses the tests resolve.
#pragma once

#include <cstdint>

namespace tidemark::test {

// A call from a function that is inlined into a method.
struct SampleCall {
    std::uintptr_t returnAddress = 0;
    std::uint32_t inlinedLine = 0;
    std::uint32_t methodLine = 0;
};

}  // namespace tidemark::test
