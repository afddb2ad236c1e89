#include <algorithm>

#include "client/system/own_limits.hpp"
#include "server/base/error.hpp"
#include "server/base/output_file.hpp"
#include "server/cli/commands.hpp"
#include "server/cli/interruption.hpp"
#include "server/output/export/export.hpp"

namespace tidemark::server {
namespace {

constexpr std::array<std::string_view, 4> kWeightNames{"peak", "live", "allocated", "count"};

ExportFormat formatNamed(const std::string& name) {
    std::string names;
    for (const ExportFormatInfo& format : exportFormats()) {
        if (format.name == name) return format.format;
        names.append(names.empty() ? "" : ", ").append(format.name);
    }
    throw Error("unknown format " + name + "; choose from " + names);
}

FoldedWeight weightNamed(const std::string& name) {
    const auto* known = std::ranges::find(kWeightNames, name);
    if (known == kWeightNames.end())
        throw Error("unknown weight " + name + "; choose from peak, live, allocated, count");
    return static_cast<FoldedWeight>(known - kWeightNames.begin());
}

}  // namespace

void ExportCommand::run() const try {
    ExportOptions options{formatNamed(format), perDevice, pool};
    if (weight) options.weight = weightNamed(*weight);
    options.sources = {file};
    checkIsNotInput(output, options.sources);
    // A job may be a file for each process, and each stays open.
    client::raiseOwnLimits();
    const ProcessList list = loadJob(file, process);
    // So that an interrupted export can remove the files that it has begun.
    std::optional<Interruption> interruption;
    const std::stop_token stop =
        isStream(output) ? std::stop_token() : interruption.emplace().token();
    const Exported exported = exportJob(list, options, output, stop);
    for (const std::string& warning : exported.warnings) say("warning: " + warning);
    if (!perDevice) return;
    for (const std::filesystem::path& path : exported.files) say("wrote " + path.string());
} catch (const Cancelled&) {
    throw Error("interrupted, so nothing was written");
}

}  // namespace tidemark::server
