// Words that the timeline and the details share.
#pragma once

#include "viewer/lists/cells.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {

// An estimate gets a leading "~", and no count of single bytes.
QString sizeText(std::uint64_t bytes, bool estimate);
QString exactSizeText(std::uint64_t bytes, bool estimate);

// Of one block, and not of all that a sampled one stands for.
std::uint64_t ownSize(const server::Capture& capture, std::uint64_t size, server::SiteIndex site);
// "~32 blocks, ~1.00 MiB"; empty unless the block stands for several.
QString standsForText(const server::Capture& capture, std::uint64_t size, server::SiteIndex site);

QString groupingNoun(server::Grouping grouping);  // "owner"
// Its function; or its line, for such as Python's "<module>".
QString stackTitle(const server::Capture& capture, server::StackIndex stack);
QString groupTitle(const server::Capture& capture, const server::HolderGroup& group,
                   server::Grouping grouping);
// Its label, or else the function that names its stack.
QString siteTitle(const server::Capture& capture, server::SiteIndex site);
QString filterSummary(const server::Capture& capture, const server::Filter& filter);

QString placeTitle(std::int32_t device);   // "Host", "GPU 0"
QString streamName(std::uint64_t stream);  // a number, or a handle

}  // namespace tidemark::viewer
