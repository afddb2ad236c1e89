#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <thread>

namespace tidemark::testing {

// Waits until `holds()`. The limit is only there to end a test that has failed.
template <class Condition>
void eventually(const std::string& what, Condition holds) {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes(2);
    while (!holds()) {
        if (std::chrono::steady_clock::now() > limit)
            throw std::runtime_error("gave up waiting for " + what);
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
}

}  // namespace tidemark::testing
