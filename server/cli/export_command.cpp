#include <csignal>

#include "server/cli/commands.hpp"
#include "server/error.hpp"
#include "server/export/export.hpp"
#include "server/session/output_file.hpp"

namespace tidemark::server {
namespace {

constexpr std::array<std::string_view, 4> kWeightNames{"peak", "live", "allocated", "count"};

std::stop_source exportStopper;
volatile std::sig_atomic_t exportSignal = 0;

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

// So that an interrupted export can remove what it has written.
void stopOnSignals() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        const auto before = std::signal(signal, [](int received) {
            exportSignal = received;
            exportStopper.request_stop();
        });
        if (before == SIG_IGN) std::signal(signal, SIG_IGN);
    }
}

}  // namespace

void ExportCommand::run() const try {
    ExportOptions options{formatNamed(format), perDevice, pool};
    if (weight) options.weight = weightNamed(*weight);
    checkIsNotInput(output, File::openToRead(file));
    const CapturePtr capture = loadCapture(file);
    if (output != "-") stopOnSignals();
    const Exported exported = exportCapture(*capture, options, output, exportStopper.get_token());
    for (const std::string& warning : exported.warnings) say("warning: " + warning);
    if (!perDevice) return;
    for (const std::filesystem::path& path : exported.files) say("wrote " + path.string());
} catch (const Cancelled&) {
    std::signal(exportSignal, SIG_DFL);
    std::raise(exportSignal);
}

}  // namespace tidemark::server
