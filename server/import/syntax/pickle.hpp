#pragma once

#include "server/import/syntax/input.hpp"
#include "server/import/syntax/tree.hpp"

namespace tidemark::server::importing {

bool startsLikePickle(std::string_view start);

inline constexpr std::uint64_t kMaxPickleMemory = std::uint64_t{4} << 30;

// Reads a pickle of protocol 2 to 5 into `tree`, and returns its top value. Tuples and sets become
// lists, and bytes become text. Nothing is ever run: a pickle that names a class or a function is
// a Fault, as is one whose values would take more than `maxBytes` of memory.
Tree::Id readPickle(Input& input, Tree& tree, std::uint64_t maxBytes = kMaxPickleMemory);

}  // namespace tidemark::server::importing
