#include "protocol/records.hpp"

namespace tidemark::protocol {

std::string_view nameOf(PoolKind kind) {
    switch (kind) {
        case PoolKind::Pinned: return "pinned";
        case PoolKind::Device: return "device";
        case PoolKind::Managed: return "managed";
        case PoolKind::Host: break;
    }
    return "host";
}

std::size_t rowsOf(const Definitions& definitions) {
    return definitions.texts.size() + definitions.modules.size() + definitions.wholeStacks.size() +
           definitions.pools.size() + definitions.threads.size() + definitions.sites.size() +
           definitions.sources.size() + definitions.stackNotes.size() + definitions.frames.size() +
           definitions.stacks.size();
}

}  // namespace tidemark::protocol
