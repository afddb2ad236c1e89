#include "server/model/stack_end.hpp"

#include "server/model/catalog.hpp"

namespace tidemark::server {

bool isEndMark(const Catalog& catalog, const StackNode& node) {
    if (node.caller != 0) return false;
    const CodeAddress& address = catalog.addresses[node.frame];
    return address.module == 0 && stackEndAt(address.offset) != StackEnd::Whole;
}

}  // namespace tidemark::server
