// Sorts the blocks that no root reaches into those that are lost, and those lost through them.
#pragma once

#include "server/host/scan/dominators.hpp"

namespace tidemark::server {

struct LostBlock {
    Node node;
    Node leader;   // the directly lost block that leads to it, which may be itself
    bool inCycle;  // with its leader
};

void forEachLostBlock(const HeapGraph& graph, const Dominators& reached,
                      const std::function<void(const LostBlock&)>& visit);

}  // namespace tidemark::server
