#include "server/output/report/resident_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"

namespace tidemark::server {
namespace {

using protocol::ResidentPart;

struct ResidentColumn {
    std::string title;
    const ResidentState* state = nullptr;
};

// The first column also has shares. Parts that are small in every column share one row.
void writeResidentTable(Page& page, const std::vector<ResidentColumn>& columns) {
    using enum Table::Style;
    std::vector<Table::Column> heads{{Elastic, "part"}};
    std::vector<const ResidentState*> states;
    for (const auto& [title, state] : columns) {
        heads.push_back({Right, title});
        if (states.empty()) heads.push_back({Right});
        states.push_back(state);
    }
    heads.push_back({Elastic, "what it is"});
    Table table(heads);
    const auto addRow = [&](const std::string& name, const std::vector<std::uint64_t>& sizes,
                            std::string_view meaning) {
        std::vector<std::string> row{name};
        for (const std::uint64_t bytes : sizes) row.push_back(formatBytes(bytes));
        row.insert(row.begin() + 2, formatShare(sizes[0], states[0]->bytes));
        row.emplace_back(meaning);
        table.add(std::move(row));
    };
    const auto sizesOf = [&](const ResidentPart& part) {
        std::vector<std::uint64_t> sizes(states.size());
        std::ranges::transform(states, sizes.begin(),
                               [&](const ResidentState* state) { return state->bytesLike(part); });
        return sizes;
    };

    std::vector<ResidentPart> parts = partsOfAll(states);
    const auto isListed = [&](const ResidentPart& part) {
        return part.kind == ResidentKind::Unexplained || part.kind == ResidentKind::LiveBlocks ||
               std::ranges::any_of(states, [&](const ResidentState* state) {
                   return state->bytesLike(part) > state->bytes / 100;
               });
    };
    const std::span small(std::stable_partition(parts.begin(), parts.end(), isListed), parts.end());
    const std::size_t listed = small.size() > 1 ? parts.size() - small.size() : parts.size();
    for (const ResidentPart& part : std::span(parts).first(listed))
        addRow(part.name, sizesOf(part), namesOf(part.kind).meaning);
    if (listed < parts.size()) {
        std::vector<std::uint64_t> rest(states.size());
        for (const ResidentPart& part : small)
            std::ranges::transform(rest, sizesOf(part), rest.begin(), std::plus{});
        addRow(formatCount(small.size(), "smaller part"), rest, "report --json lists them");
    }
    std::vector<std::uint64_t> totals(states.size());
    std::ranges::transform(states, totals.begin(), &ResidentState::bytes);
    addRow("total", totals, "");
    page.table(table);
}

std::int64_t changeOfBytes(std::uint64_t before, std::uint64_t after) {
    return static_cast<std::int64_t>(after - before);
}

// The largest change first.
std::vector<ResidentPart> partsByChange(const ResidentState& before, const ResidentState& after) {
    std::vector<ResidentPart> parts = partsOfAll({&before, &after});
    std::ranges::stable_sort(parts, std::greater{}, [&](const ResidentPart& part) {
        return std::abs(changeOfBytes(before.bytesLike(part), after.bytesLike(part)));
    });
    return parts;
}

void writePartName(JsonWriter& json, const ResidentPart& part) {
    json.field("name", part.name);
    json.field("kind", namesOf(part.kind).key);
}

void writeStateFields(JsonWriter& json, const ResidentState& state) {
    json.field("estimated", state.isEstimate);
    json.field("swap_bytes", state.swapBytes);
    json.field("own_bytes", state.ownBytes);
    writeResidentParts(json, state);
}

void writeStateObject(JsonWriter& json, const ResidentState& state) {
    json.object([&] {
        json.field("bytes", state.bytes);
        json.field("time_ns", state.time);
        writeStateFields(json, state);
    });
}

}  // namespace

void writeResidentSection(Page& page, const Capture& capture, const ResidentAccount& account) {
    const ResidentState& peak = account.peak;
    std::string summary =
        fmt::format("peak {} at {}", formatBytes(peak.bytes), formatDuration(peak.time));
    if (account.limitBytes != 0) summary += ", with a limit of " + formatBytes(account.limitBytes);
    page.heading("Resident memory", summary);
    // The sentence on a capture with no blocks would only repeat the table.
    for (const Caveat& caveat : caveatsOf(capture))
        if (caveat.kind == kResidentCaveat && account.hasBlocks && account.differsMuch())
            page.paragraph(caveat.text);

    std::vector<ResidentColumn> columns{{"at peak", &peak}};
    const Time mostFreeTime = account.mostFree ? account.mostFree->time : peak.time;
    if (account.mostFree && mostFreeTime != peak.time && mostFreeTime != account.last.time)
        columns.push_back({"at " + formatDuration(mostFreeTime), &*account.mostFree});
    const bool reachesEnd = overviewOf(capture).ended && !account.wasOomKilled;
    columns.push_back({reachesEnd ? "at end" : "last seen", &account.last});
    writeResidentTable(page, columns);

    std::string notes;
    if (peak.isEstimate)
        notes += " The total at the peak is the kernel's, and its parts are estimates.";
    if (peak.ownBytes != 0)
        notes +=
            fmt::format(" The peak leaves out {} of Tidemark's own memory, which top counts too.",
                        formatBytes(peak.ownBytes));
    if (const std::uint64_t swap = std::max(peak.swapBytes, account.last.swapBytes); swap != 0)
        notes += fmt::format(" Up to {} more was swapped out.", formatBytes(swap));
    if (!notes.empty()) page.paragraph(notes.substr(1));
}

void writeResidentParts(Page& page, const ResidentState& state) {
    writeResidentTable(page, {{"at " + formatDuration(state.time), &state}});
}

void writeResidentChange(Page& page, const ResidentState& before, const ResidentState& after) {
    using enum Table::Style;
    page.heading(
        "Resident peak",
        fmt::format("{}, from {} to {}", formatByteChange(changeOfBytes(before.bytes, after.bytes)),
                    formatBytes(before.bytes), formatBytes(after.bytes)));
    // Two runs of one program differ by a few pages in most parts.
    const auto least = static_cast<std::int64_t>(
        std::max<std::uint64_t>(std::max(before.bytes, after.bytes) / 100, 256 << 10));
    Table table({{Right}, {Elastic}, {Left}});
    for (const ResidentPart& part : partsByChange(before, after)) {
        const std::uint64_t was = before.bytesLike(part);
        const std::uint64_t is = after.bytesLike(part);
        if (std::abs(changeOfBytes(was, is)) < least) break;
        table.add({formatByteChange(changeOfBytes(was, is)), part.name,
                   fmt::format("from {} to {}", formatBytes(was), formatBytes(is))});
    }
    page.table(table);
}

void writeResidentValue(JsonWriter& json, const Capture& capture) {
    const std::optional<ResidentMemory> counters = peakResidentMemory(capture);
    const std::optional<ResidentAccount> account = residentAccountOf(capture);
    if (!counters && !account) return json.null();
    json.object([&] {
        if (account) {
            json.field("peak_bytes", account->peak.bytes);
            json.field("peak_time_ns", account->peak.time);
            writeStateFields(json, account->peak);
            writeStateObject(json.key("end"), account->last);
            json.key("most_free");
            account->mostFree ? writeStateObject(json, *account->mostFree) : json.null();
            json.field("oom_killed", account->wasOomKilled);
            json.field("oom_kill_likely", account->stopsNearLimit);
        }
        const ResidentMemory highest = counters.value_or(ResidentMemory{});
        const std::uint64_t limit = account ? account->limitBytes : highest.limitBytes;
        json.fieldIf(limit != 0, "limit_bytes", limit);
        json.fieldIf(counters.has_value(), "peak_anonymous_bytes", highest.anonymousBytes);
        json.fieldIf(counters.has_value(), "peak_file_bytes", highest.fileBytes);
        json.fieldIf(counters.has_value(), "peak_mapped_file_bytes", highest.mappedFileBytes);
        json.fieldIf(counters.has_value(), "peak_reserved_bytes", highest.reservedBytes);
    });
}

void writeResidentParts(JsonWriter& json, const ResidentState& state) {
    const auto writePart = [&](const ResidentPart& part) {
        writePartName(json, part);
        json.field("bytes", part.bytes);
    };
    json.key("parts").objects(state.parts, writePart, JsonWriter::Layout::OneLine);
}

void writeResidentChange(JsonWriter& json, const ResidentState& before,
                         const ResidentState& after) {
    const auto writeSizes = [&](std::uint64_t was, std::uint64_t is) {
        json.field("bytes_change", changeOfBytes(was, is));
        json.field("bytes_before", was);
        json.field("bytes_after", is);
    };
    const auto writePart = [&](const ResidentPart& part) {
        writePartName(json, part);
        writeSizes(before.bytesLike(part), after.bytesLike(part));
    };
    writeSizes(before.bytes, after.bytes);
    json.key("parts").objects(partsByChange(before, after), writePart, JsonWriter::Layout::OneLine);
}

}  // namespace tidemark::server
