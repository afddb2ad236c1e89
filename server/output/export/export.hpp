// Writes a capture or a job in formats that other tools read. See docs/reference/export.md.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

#include "server/query/overview.hpp"

namespace tidemark::server {

class ProcessList;

enum class ExportFormat { Jsonl, TimelineCsv, ZonesCsv, EventsCsv, Sqlite, Chrome, Folded, Pprof };

struct ExportFormatInfo {
    ExportFormat format = ExportFormat::Jsonl;
    std::string_view name;       // "events-csv"
    std::string_view title;      // "Every event (CSV)"
    std::string_view extension;  // ".csv"
    bool takesPerDevice = false;
    bool takesPool = false;
};

std::span<const ExportFormatInfo> exportFormats();

// What the number after each folded stack is.
enum class FoldedWeight { PeakBytes, LiveBytes, AllocatedBytes, Allocations };
// A capture that was imported may lack some weights, and exportCapture() refuses those.
bool knowsWeight(const Overview& overview, FoldedWeight weight);

struct ExportOptions {
    ExportFormat format = ExportFormat::Jsonl;
    bool perDevice = false;           // "out.csv" becomes "out.device0.csv", and so on
    std::optional<std::string> pool;  // only this pool's blocks
    std::optional<FoldedWeight> weight;
    // The files that the capture was read from. The export gets their mode, and never their place.
    std::vector<std::filesystem::path> sources;
};

struct Exported {
    std::vector<std::filesystem::path> files;
    std::vector<std::string> warnings;  // sentences on what the files cannot show, such as gaps
};

// Throws Error or Cancelled, and then leaves no new file, and existing ones as they were. An
// `output` of "-" is standard output. `progress` is called on this thread, with values from 0 to 1.
Exported exportCapture(const Capture& capture, const ExportOptions& options,
                       const std::filesystem::path& output, const std::stop_token& stop = {},
                       const std::function<void(double)>& progress = {});
// The same, with all the processes of the list in one file. Its rows must be complete.
Exported exportJob(const ProcessList& list, const ExportOptions& options,
                   const std::filesystem::path& output, const std::stop_token& stop = {},
                   const std::function<void(double)>& progress = {});

}  // namespace tidemark::server
