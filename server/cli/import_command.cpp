#include "server/base/error.hpp"
#include "server/base/output_file.hpp"
#include "server/cli/commands.hpp"
#include "server/cli/interruption.hpp"
#include "server/source/import/import.hpp"

namespace tidemark::server {
namespace {

Imported importUntilInterrupted(const File& input, File& output, const std::stop_token& stop) {
    try {
        return importFile(input, output, {stop});
    } catch (const Cancelled&) {
        throw Error("interrupted; nothing was saved");
    }
}

}  // namespace

void ImportCommand::run() const {
    if (output == "-") throw Error("a capture needs a file, and cannot go to standard output");
    const File input = File::openToRead(file);
    std::optional<Interruption> interruption;
    const std::stop_token stop =
        isStream(output) ? std::stop_token() : interruption.emplace().token();
    OutputFile capture(output, OutputFile::Kind::Capture, {file});
    const Imported imported = importUntilInterrupted(input, capture.file(), stop);
    capture.commit();
    for (const std::string& notice : imported.notices) say("note: " + notice);
    say("read " + file + " as " + imported.format + ", and saved " + output);
}

}  // namespace tidemark::server
