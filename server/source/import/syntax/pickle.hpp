// Reads Python's pickle format as data, without running any of it.
#pragma once

#include "server/source/import/syntax/input.hpp"
#include "server/source/import/syntax/tree.hpp"

namespace tidemark::server::importing {

bool startsLikePickle(std::string_view start);

// Reads a pickle of protocol 2 to 5 into `tree`, and returns its top value. Tuples and sets become
// lists, and bytes become text. Nothing is ever run: a pickle that names a class or a function is
// a Fault, as is one whose values would take too much memory.
Tree::Id readPickle(Input& input, Tree& tree);

}  // namespace tidemark::server::importing
