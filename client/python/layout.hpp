// Where each version of CPython keeps what a stack needs, on x86-64. The numbers are offsetof() in
// that version's own headers, and hold for all of its releases.
#pragma once

#include <array>
#include <cstdint>

namespace tidemark::client::python {

using Offset = std::uint8_t;

inline constexpr Offset kObjectLength = 16;  // of bytes and str
inline constexpr Offset kBytesData = 32;
inline constexpr Offset kStringState = 32;
inline constexpr Offset kTypeDealloc = 48;

struct Layout {
    int minor;
    struct {
        Offset top;       // the innermost frame; in 3.11 and 3.12, the innermost _PyCFrame
        Offset inCFrame;  // the innermost frame in that
    } thread;
    struct {
        Offset previous, code, instruction;
        Offset owner;  // from 3.11, where is_entry is the byte before it
    } frame;
    struct {
        Offset name, file, firstLine, lineTable;
        Offset instructions, firstTraceable;  // from 3.11
    } code;
    struct {
        Offset asciiHeader, compactHeader;
    } string;
};

inline constexpr std::array<Layout, 5> kLayouts{{
    {10, {24, 0}, {24, 32, 96, 0}, {112, 104, 40, 120, 0, 0}, {48, 72}},
    {11, {56, 8}, {48, 32, 56, 69}, {128, 112, 72, 136, 184, 168}, {48, 72}},
    {12, {56, 0}, {8, 0, 56, 70}, {128, 112, 68, 136, 192, 176}, {40, 56}},
    {13, {72, 0}, {8, 0, 56, 70}, {128, 112, 68, 136, 200, 184}, {40, 56}},
    {14, {72, 0}, {8, 0, 56, 74}, {128, 112, 68, 136, 208, 192}, {40, 56}},
}};

inline constexpr std::uint8_t kOwnedByGenerator = 1;
// From 3.12, this owner and those above mark a frame that lies on the C stack and runs no code.
inline constexpr std::uint8_t kOwnedByEntry = 3;

}  // namespace tidemark::client::python
