// Divides an address space into areas, where what is painted later covers what was painted before.
#pragma once

#include <map>
#include <vector>

#include "server/host/scan/address_span.hpp"

namespace tidemark::server {

// An Area has a member `span`.
template <class Area>
class SpanPainter {
public:
    void paint(const Area& area) {
        erase(area.span);
        if (area.span.begin < area.span.end) areas_.emplace(area.span.end, area);
    }

    void erase(AddressSpan span) {
        if (span.begin >= span.end) return;
        for (auto next = areas_.upper_bound(span.begin);
             next != areas_.end() && next->second.span.begin < span.end;) {
            Area& area = next->second;
            if (area.span.begin < span.begin)
                areas_.emplace(span.begin, area).first->second.span.end = span.begin;
            area.span.begin = span.end;
            next = area.span.end <= span.end ? areas_.erase(next) : areas_.end();
        }
    }

    // By address. None overlap.
    std::vector<Area> list() const {
        std::vector<Area> all;
        all.reserve(areas_.size());
        for (const auto& [end, area] : areas_) all.push_back(area);
        return all;
    }

private:
    std::map<std::uint64_t, Area> areas_;  // by their ends
};

}  // namespace tidemark::server
