#include <algorithm>
#include <cinttypes>

#include "client/answers/figures.hpp"
#include "client/text/utf8.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kZonesInSummary = 20;

// The name comes last, so that no name can shift the columns.
template <class... Values>
void addLine(std::string& out, std::string_view name, const char* format, Values... values) {
    std::array<char, 160> figures{};
    std::snprintf(figures.data(), figures.size(), format, values...);
    std::string text = escapeBytes(name);
    std::ranges::replace_if(
        text, [](unsigned char byte) { return byte < ' ' || byte == 127; }, ' ');
    out.append(figures.data()).append("  ").append(text).push_back('\n');
}

void addPool(std::string& out, std::string_view name, const tidemark_totals& totals) {
    addLine(out, std::string(name).append(totals.estimated ? " (estimated)" : ""),
            "%14" PRIu64 "%14" PRIu64 "%13" PRIu64 "%13" PRIu64 "%13" PRIu64 "%16" PRIu64,
            totals.live_bytes, totals.peak_bytes, totals.live_blocks, totals.allocations,
            totals.frees, totals.allocated_bytes);
}

double millisecondsOf(protocol::Time time) { return static_cast<double>(time) / 1e6; }

}  // namespace

std::string summaryOf(const Figures& figures) {
    std::string out =
        "    Live bytes    Peak bytes  Live blocks  Allocations        Frees Allocated bytes  "
        "Pool\n";
    for (const std::string_view pool : figures.poolNames())
        addPool(out, pool, figures.totals(pool));
    const tidemark_totals total = figures.totals({});
    addPool(out, "(all, each byte once)", total);

    const std::vector<Figures::Zone> zones = figures.zoneTotals();
    if (!zones.empty())
        out +=
            "\n         Count      Total ms       Min ms       Max ms   Peak bytes Allocated "
            "bytes  Zone\n";
    for (const auto& [name, zone] : std::span(zones).first(std::min(zones.size(), kZonesInSummary)))
        addLine(out, name, "%14" PRIu64 "%14.3f%13.3f%13.3f%13" PRIu64 "%16" PRIu64, zone.count,
                millisecondsOf(zone.total), millisecondsOf(zone.min), millisecondsOf(zone.max),
                zone.peakBytes, zone.allocatedBytes);
    if (!zones.empty() && total.estimated != 0) out += "The bytes of zones are estimates too.\n";
    if (zones.size() > kZonesInSummary)
        addLine(out, "more zones", "%14zu", zones.size() - kZonesInSummary);

    const std::map<std::string_view, double> counters = figures.counterValues();
    if (!counters.empty()) out += "\n         Value  Counter\n";
    for (const auto& [name, value] : counters) addLine(out, name, "%14.12g", value);
    if (total.lost_events != 0)
        addLine(out, "events were lost, so these figures may be wrong", "\n%14" PRIu64,
                total.lost_events);
    return out;
}

}  // namespace tidemark::client
