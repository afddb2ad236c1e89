// What the views call a capture's stacks, groups, call sites, devices and filters.
#pragma once

#include "server/analysis/compare/difference.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

// Of one block, and not of all that a sampled one stands for.
std::uint64_t ownSize(const server::Capture& capture, std::uint64_t size, server::SiteIndex site);
// "~32 blocks, ~1.00 MiB"; empty unless the block stands for several.
QString standsForText(const server::Capture& capture, std::uint64_t size, server::SiteIndex site);

QString groupColumnTitle(server::Grouping grouping);  // "Owner"
QString groupingNoun(server::Grouping grouping);      // "owner"
// Its function; or its line, for such as Python's "<module>".
QString stackTitle(const server::RowStacks& row);
QString groupTitle(const server::Capture& capture, const server::HolderGroup& group,
                   server::Grouping grouping);
// Its label, or else the function that names its stack.
QString siteTitle(const server::Capture& capture, server::SiteIndex site);
QString filterSummary(const server::Capture& capture, const server::Filter& filter);

QString placeTitle(std::int32_t device);   // "Host", "GPU 0"
QString streamName(std::uint64_t stream);  // a number, or a handle

}  // namespace tidemark::viewer
