// What each site gained and lost over time, from the index's summaries.
#pragma once

#include <functional>

#include "server/model/site_changes.hpp"

namespace tidemark::server {

using ChangeVisitor = std::function<void(const Stretch&, std::span<const SiteChange>)>;

// Every stretch from the start to the last of `cuts`, in order. None has events both up to one of
// `cuts` and after it. Events are read only where the index has no such stretches.
void scanChanges(const Capture& capture, std::vector<Time> cuts, const ChangeVisitor& visit,
                 const std::stop_token& stop = {});

}  // namespace tidemark::server
