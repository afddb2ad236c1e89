// What changed from one capture to another, or between two moments.
#pragma once

#include "server/output/report/report.hpp"

namespace tidemark::server {

struct DiffSide {
    CapturePtr capture;
    std::string name;  // for the text
    // Its filter, scope and suppressions apply. With no question, the totals, the peak, the leaks
    // and the allocations are compared.
    ReportOptions options;
};

void writeTextDiff(std::ostream& out, const DiffSide& before, const DiffSide& after);
void writeJsonDiff(std::ostream& out, const DiffSide& before, const DiffSide& after);
// The same, into an object that is open.
void writeDiffFields(JsonWriter& json, const DiffSide& before, const DiffSide& after);

}  // namespace tidemark::server
