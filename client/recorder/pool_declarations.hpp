// Pools are declared once, but a forked child has a capture of its own, which needs them too.
#pragma once

#include "client/recorder/thread_recorder.hpp"

namespace tidemark::client {

struct PoolDeclaration {
    std::string_view name;
    std::uint64_t kind = 0;
    std::int32_t device = 0;
    std::string_view parent;
};

// The first 256 pools with names of up to 128 bytes are remembered.
void declarePool(ThreadRecorder& thread, const PoolDeclaration& pool, Slot stack);
void repeatPoolDeclarations(ThreadRecorder& thread);

}  // namespace tidemark::client
