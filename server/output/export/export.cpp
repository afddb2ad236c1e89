#include "server/output/export/export.hpp"

#include <fmt/format.h>

#include <set>

#include "server/base/error.hpp"
#include "server/output/export/earlier_export.hpp"
#include "server/output/export/writers.hpp"
#include "server/query/columns.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

using enum ExportFormat;

constexpr std::array<ExportFormatInfo, 8> kFormats{{
    {Jsonl, "jsonl", "Everything (JSON Lines)", ".jsonl"},
    {TimelineCsv, "timeline-csv", "Allocations and frees (CSV)", ".csv", false, true},
    {ZonesCsv, "zones-csv", "Zone totals (CSV)", ".csv"},
    {EventsCsv, "events-csv", "Every event (CSV)", ".csv", true},
    {Sqlite, "sqlite", "SQLite database", ".sqlite", true},
    {Chrome, "chrome", "Trace for Perfetto", ".json"},
    {Folded, "folded", "Folded stacks", ".folded", false, true},
    {Pprof, "pprof", "Profile for pprof", ".pb.gz", false, true},
}};

// In the same order.
constexpr std::array kWriters{writeJsonl,  writeTimelineCsv, writeZonesCsv,     writeEventsCsv,
                              writeSqlite, writeChromeTrace, writeFoldedStacks, writePprof};

void checkOptions(const ExportOptions& options, const std::filesystem::path& output) {
    const ExportFormatInfo& format = kFormats.at(static_cast<std::size_t>(options.format));
    if (options.perDevice && !format.takesPerDevice)
        throw Error("only events-csv and sqlite can be written per device");
    if (options.pool && !format.takesPool)
        throw Error("only timeline-csv, folded and pprof can be limited to a pool");
    if (options.weight && options.format != Folded)
        throw Error("only folded stacks have a weight to choose");
    if (isStream(output) && (options.perDevice || options.format == Sqlite))
        throw Error("this export needs a file, and cannot go to a pipe or to standard output");
    if (options.perDevice && (!output.has_filename() || std::filesystem::is_directory(output)))
        throw Error("the output needs a file's name, to which each device's number is added");
}

// Throws if the file that was imported does not tell the weight.
FoldedWeight weightFor(const Overview& overview, std::optional<FoldedWeight> asked) {
    using enum FoldedWeight;
    static constexpr std::array kMeanings{"the peak", "what is live at its end",
                                          "how much was allocated in all",
                                          "how many allocations there were"};
    if (asked && !knowsWeight(overview, *asked))
        throw Error(fmt::format(
            "the file does not tell {}; export the bytes that are live at its end (--by live)",
            kMeanings.at(static_cast<std::size_t>(*asked))));
    return asked.value_or(knowsWeight(overview, PeakBytes) ? PeakBytes : LiveBytes);
}

// Throws unless some process has it.
void checkPool(const ProcessList& list, const std::string& name, const std::stop_token& stop) {
    std::vector<std::string> names;
    for (const std::size_t index : list.largestFirst()) {
        throwIfStopped(stop);
        const CapturePtr capture = list.open(index);
        if (findPoolNamed(*capture, name)) return;
        const std::set<std::string> known(names.begin(), names.end());
        for (const protocol::PoolDef& pool : definedPools(*capture))
            if (!known.contains(pool.name)) names.push_back(pool.name);
    }
    throw Error(fmt::format("the capture has no pool named {}{}{}", name,
                            names.empty() ? "" : "; it has ", fmt::join(names, ", ")));
}

std::vector<std::int32_t> devicesOfAll(const ProcessList& list, const std::stop_token& stop) {
    std::set<std::int32_t> devices;
    for (const std::size_t index : list.largestFirst()) {
        throwIfStopped(stop);
        for (const std::int32_t device : devicesOf(*list.open(index))) devices.insert(device);
    }
    return {devices.begin(), devices.end()};
}

}  // namespace

std::span<const ExportFormatInfo> exportFormats() { return kFormats; }

bool knowsWeight(const Overview& overview, FoldedWeight weight) {
    const protocol::Unknowns& unknown = overview.process.unknown;
    switch (weight) {
        case FoldedWeight::PeakBytes: return !overview.isOneInstant();
        case FoldedWeight::AllocatedBytes: return !unknown.turnover;
        case FoldedWeight::Allocations: return !unknown.turnover && !unknown.blocks;
        case FoldedWeight::LiveBytes: break;
    }
    return true;
}

Exported exportCapture(const Capture& capture, const ExportOptions& options,
                       const std::filesystem::path& output, const std::stop_token& stop,
                       const std::function<void(double)>& progress) {
    const ProcessList list(CapturePtr(CapturePtr(), &capture));  // it does not own the capture
    return exportJob(list, options, output, stop, progress);
}

Exported exportJob(const ProcessList& list, const ExportOptions& options,
                   const std::filesystem::path& output, const std::stop_token& stop,
                   const std::function<void(double)>& progress) {
    checkOptions(options, output);
    if (options.pool) checkPool(list, *options.pool, stop);
    // Only an imported file lacks figures, and that is never one of several processes.
    const CapturePtr main = list.open(list.main());
    const FoldedWeight weight = weightFor(overviewOf(*main), options.weight);
    const auto devices = options.perDevice ? devicesOfAll(list, stop) : std::vector<std::int32_t>();
    Outputs outputs(output, devices, options.sources, [&](int file) {
        return isPprofExport(file) || (options.format == Folded && isFoldedExport(file, *main));
    });
    ExportRun run(list, options.pool, weight, outputs, stop, progress);
    const bool listsBlocks =
        options.format != Folded && options.format != Pprof && options.format != ZonesCsv;
    if (listsBlocks && overviewOf(*main).process.unknown.blocks)
        run.warn(
            "The file has totals and no single blocks, so the allocations and frees in this export "
            "are made up to follow those totals.");
    if (options.perDevice && devices.empty())
        run.warn("The capture has no device, so one file holds all its events.");

    kWriters.at(static_cast<std::size_t>(options.format))(run);
    throwIfStopped(stop);
    Exported exported{outputs.commit(), run.warnings()};
    run.progress.finish();
    return exported;
}

}  // namespace tidemark::server
