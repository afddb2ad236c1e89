#pragma once

#include "protocol/records.hpp"
#include "server/import/syntax/tree.hpp"

namespace tidemark::server::importing {

// From [x, y, z].
inline protocol::Extent extentOf(const Value& list) {
    const std::vector<Value> sides = list.items();
    const auto side = [&](std::size_t index) {
        return index < sides.size() ? static_cast<std::uint32_t>(sides[index].count()) : 0;
    };
    return {side(0), side(1), side(2)};
}

}  // namespace tidemark::server::importing
