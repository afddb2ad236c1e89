// Tells which processes of two jobs are the same. Pids differ from run to run, so it goes by their
// names and their places in the tree.
#pragma once

#include "server/analysis/compare/process_list.hpp"

namespace tidemark::server {

// The processes of one name below one kind of parent, in each job.
struct PairedKind {
    // Their places in each list, by rank and then by start. Empty in a job that has none.
    std::vector<std::size_t> before;
    std::vector<std::size_t> after;
};

// A kind pairs with the one of its name below its parent's partner. Failing that, it takes one of
// its name anywhere, so that a wrapper may come or go. What is then left of two only children is
// taken for a program that was renamed. They come in the order of the later tree, and those that
// are gone come last.
std::vector<PairedKind> pairKinds(const ProcessList& before, const ProcessList& after);

// Pairs the processes of one kind, given a figure of each in the order of PairedKind. It returns
// places in those two lists, as many as the shorter has.
std::vector<std::pair<std::size_t, std::size_t>> pairAlike(const std::vector<std::uint64_t>& before,
                                                           const std::vector<std::uint64_t>& after);

inline std::uint64_t distanceBetween(std::uint64_t one, std::uint64_t other) {
    return one > other ? one - other : other - one;
}

}  // namespace tidemark::server
