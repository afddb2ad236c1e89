// The breakdown of resident memory in reports, comparisons and checks, as text and as JSON.
#pragma once

#include "server/analysis/resident_account.hpp"
#include "server/base/json_writer.hpp"
#include "server/output/report/page.hpp"

namespace tidemark::server {

// A whole section, with a column for each moment.
void writeResidentSection(Page& page, const Capture& capture, const ResidentAccount& account);
// Only a table.
void writeResidentParts(Page& page, const ResidentState& state);
void writeResidentChange(Page& page, const ResidentState& before, const ResidentState& after);

// The value of the report's `resident`.
void writeResidentValue(JsonWriter& json, const Capture& capture);
// These add fields to the object that is open.
void writeResidentParts(JsonWriter& json, const ResidentState& state);
void writeResidentChange(JsonWriter& json, const ResidentState& before, const ResidentState& after);

}  // namespace tidemark::server
