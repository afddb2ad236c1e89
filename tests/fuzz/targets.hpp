// What the fuzzer feeds. Each function returns if the product did right by its input, whether that
// was to read it or to refuse it.
#pragma once

#include <fmt/core.h>

#include <cstdlib>

#include "server/model/types.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t maxSize);

namespace tidemark::fuzz {

void readCapture(protocol::ByteView file);
// Stores the index of a capture, and then damages the index or changes the capture.
void storeIndex(protocol::ByteView file);
void importAndRead(protocol::ByteView file);
void shakeHands(protocol::ByteView input);

// Nothing if it is refused.
std::optional<protocol::Bytes> imported(protocol::ByteView file);
std::vector<protocol::Bytes> handshakeSeeds();

// Changes one thing inside a capture, and packs it again so that its checksums hold.
protocol::Bytes mutateCapture(protocol::ByteView file, unsigned seed);
protocol::Bytes mutateNumeral(protocol::ByteView file, unsigned seed);

// Asks what the report and the viewer would.
void askQuestions(const server::Capture& capture);

[[noreturn]] inline void reportBreach(std::string_view promise) {
    fmt::print(stderr, "broken promise: {}\n", promise);
    std::abort();
}

}  // namespace tidemark::fuzz
