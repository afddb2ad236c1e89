#include "server/report/answers.hpp"

#include <algorithm>

namespace tidemark::server {

Holders findLive(const Capture& capture) {
    return findHolders(capture, {BlockSet::Kind::LiveAtEnd}, Grouping::StackAndLabel);
}

Holders findPeakHolders(const Capture& capture, const Scope& scope) {
    return findHolders(capture, {.kind = BlockSet::Kind::LiveAtPeak, .scope = scope},
                       Grouping::StackAndLabel);
}

Holders findBusiestSites(const Capture& capture) {
    Holders sites = findHolders(capture, {BlockSet::Kind::Allocated}, Grouping::Stack);
    std::ranges::stable_sort(sites.groups, std::greater{}, &HolderGroup::count);
    return sites;
}

}  // namespace tidemark::server
