// What several captures say together.
#pragma once

#include <iosfwd>

#include "server/analysis/compare/outlier.hpp"
#include "server/analysis/leaks/suppressions.hpp"

namespace tidemark::server {

class JsonWriter;
class Page;

class JobReport {
public:
    JobReport(const std::vector<CapturePtr>& captures, const Suppressions& rules);

    void writeText(std::ostream& out, std::size_t top, bool bold) const;
    // The field `job` of one capture's report. `given` is its place among the captures.
    void writeJson(JsonWriter& json, std::size_t given) const;

private:
    struct Part {
        std::string_view name;
        CombinedPeak peak;
        bool estimated = false;
    };

    void writeMembers(Page& page, std::size_t top) const;
    void writeOutlier(Page& page, std::size_t top) const;

    Job job_;
    const Suppressions& rules_;
    std::vector<Part> parts_;  // the total; then the host and the devices, if there are any
    std::optional<Outlier> outlier_;
};

}  // namespace tidemark::server
