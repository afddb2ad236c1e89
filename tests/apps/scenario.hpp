// tidemark-scenario NAME [NUMBER]: small instrumented programs for tests to record.
#pragma once

#include <tidemark/tidemark.hpp>

#include <cstdint>
#include <cstdio>

// Addresses are only keys to Tidemark, so most scenarios make theirs up.
inline constexpr std::uint64_t kHeap = 0x1000'0000'0000;

using Scenario = void (*)(std::uint64_t number);
bool addScenario(const char* name, Scenario scenario);

#define SCENARIO(name)                                 \
    void name(std::uint64_t number);                   \
    const bool name##Added = addScenario(#name, name); \
    void name([[maybe_unused]] std::uint64_t number)

// Prints "name=value" at once.
void tell(const char* name, std::uint64_t value);
// Prints "paused", and waits for a line of input.
void pauseForTest();
