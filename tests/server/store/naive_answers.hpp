// What the queries should say, worked out from the plain list of blocks.
#pragma once

#include <functional>
#include <map>

#include "server/query/curves.hpp"
#include "server/query/scan.hpp"
#include "stream_writer.hpp"

namespace tidemark::server::test {

using Values = std::vector<std::pair<Time, double>>;
// Count and bytes, by label.
using Table = std::map<std::string, std::pair<std::uint64_t, std::uint64_t>>;

// The memory events, with the model's own numbers for sites and threads.
std::vector<BlockEvent> eventsOf(const Model& model);
// A filter's thread is the model's id, and its text is matched against functions named by
// functionAt().
bool passes(const Model& model, const ModelBlock& block, const Filter& filter);
std::string functionAt(std::uint64_t offset);
bool isIn(const ModelSite& site, const Scope& scope);
std::vector<ModelBlock> blocksOf(const Model& model, const BlockSet& set);
std::uint64_t countInView(const Model& model, const TimeRange& view, const Filter& filter = {});
Table holdersOf(const Model& model, const BlockSet& set);
Table tableOf(const Holders& holders);

Values liveBytesOf(const Model& model, const std::function<bool(const ModelSite&)>& counts);
Values liveBytesOf(const Model& model, const Scope& scope);
int columnOf(const Viewport& view, Time time);
Curve curveOf(const Values& values, const Viewport& view, Time end);

// The capture's sites that have one of `labels`, or all with none given.
std::vector<SiteIndex> sitesOf(const Capture& capture, const std::vector<std::string>& labels = {});

// These are empty if all is well.
std::string differences(const Curve& actual, const Curve& expected);
std::string differences(const Capture& capture, const Block& actual, const Model& model);

}  // namespace tidemark::server::test
