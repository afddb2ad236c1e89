#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <tuple>

#include "server/cli/commands.hpp"
#include "server/error.hpp"
#include "server/session/capture_file.hpp"
#include "server/session/session.hpp"
#include "server/text/terminal.hpp"

namespace tidemark::server {
namespace {

bool terminalTakesBold() {
    const char* terminal = std::getenv("TERM");
    return ::isatty(STDOUT_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr &&
           terminal != nullptr && std::string_view(terminal) != "dumb";
}

}  // namespace

CapturePtr loadCapture(const std::string& file) {
    const std::unique_ptr<Session> session = Session::open(file);
    session->wait();
    const SessionStatus status = session->status();
    if (status.state != SessionStatus::State::Loaded) throw Error(status.message);
    for (const std::string& warning : status.warnings) say("warning: " + warning);
    return session->capture();
}

void ReportCommand::run() const {
    // A bad file is found before anything is printed, so that no JSON is left half written.
    for (const std::string& file : files) std::ignore = CaptureFile(file);

    const bool several = files.size() > 1;
    if (json && several) std::cout << '[';
    for (const std::string& file : files) {
        const CapturePtr capture = loadCapture(file);
        if (&file != &files.front()) std::cout << (json ? ",\n" : "\n");
        if (json) {
            writeJsonReport(std::cout, *capture);
        } else {
            if (several) std::cout << "==> " << printable(file) << " <==\n";
            writeTextReport(std::cout, *capture, {top, terminalTakesBold()});
        }
    }
    if (json) std::cout << (several ? "]\n" : "\n");
}

}  // namespace tidemark::server
