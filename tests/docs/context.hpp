// What the manual's C++ fragments take for granted.
#pragma once

#include <cstdio>
#include <memory_resource>
#include <string>
#include <vector>

struct Vertex {};
struct Particle {};

template <class T>
struct ArenaAllocator : std::pmr::polymorphic_allocator<T> {
    explicit ArenaAllocator(std::pmr::memory_resource& arena)
        : std::pmr::polymorphic_allocator<T>(&arena) {}
};

inline void loadLevel() {}
inline void unloadLevel() {}
inline void showPeak(std::size_t /*bytes*/) {}

#define CONTEXT                                          \
    std::pmr::monotonic_buffer_resource arena, upstream; \
    const std::size_t size = 4096;                       \
    const std::string fileName = "sky.png";
