// Tells shared memory from other files that a program maps, and finds out which object it is.
#pragma once

#include <string_view>

#include "client/rings/record.hpp"

namespace tidemark::client {

struct MappedObject {
    MappingFlags flags = 0;  // kShared and kFile
    SharedPayload identity;
    std::size_t segmentBytes = 0;
    std::array<char, 256> nameBuffer;
    std::size_t nameBytes = 0;

    std::string_view name() const { return {nameBuffer.data(), nameBytes}; }
};

// For a file that has been mapped with MAP_SHARED. It returns false if seccomp keeps that unknown.
bool describeSharedFile(int file, std::uint64_t offset, MappedObject& object);
// The same for a System V segment.
bool describeSegment(int id, MappedObject& object);

}  // namespace tidemark::client
