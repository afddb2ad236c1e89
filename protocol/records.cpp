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

}  // namespace tidemark::protocol
