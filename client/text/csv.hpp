// Users' text in a cell, and the two tables that an app can also write by itself.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "protocol/records.hpp"

namespace tidemark::csv {

// The no-break, figure, thin, narrow and ideographic spaces, which readers take for plain ones.
inline constexpr std::array<std::string_view, 5> kOtherSpaces{"\u00a0", "\u2007", "\u2009",
                                                              "\u202f", "\u3000"};

// One cell, quoted if need be. Its bytes are escaped, and an apostrophe goes before what a
// spreadsheet would take for a formula.
void appendText(std::string& out, std::string_view text);
// What appendText() was given, from a cell whose quotes have been removed.
std::string textOf(std::string_view cell);

inline constexpr std::string_view kTimelineHeader = "timestamp_ms,event,size_bytes,source\n";
// `source` is the event's label, or else its pool's name.
void appendTimelineRow(std::string& out, protocol::Time time, bool isFree, std::uint64_t size,
                       std::string_view source);

inline constexpr std::string_view kZonesHeader =
    "Name,Count,Total_us,Average_us,Min_us,Max_us,Memory_Allocated,Memory_Freed,Peak_Memory\n";
void appendZoneRow(std::string& out, std::string_view name, const protocol::ZoneTotals& totals);

}  // namespace tidemark::csv
