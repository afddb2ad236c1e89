// Sums metrics by the text of their zone and name.
#pragma once

#include <map>

#include "server/model/catalog.hpp"
#include "server/model/overview.hpp"

namespace tidemark::server {

class MetricSums {
public:
    // Its zone and name are indexes.
    void add(const protocol::MetricTotals& more);
    // By zone, then name.
    std::vector<MetricSummary> summaries(const Catalog& catalog) const;

private:
    std::map<std::pair<protocol::Id, protocol::Id>, protocol::MetricTotals> sums_;
};

}  // namespace tidemark::server
