#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <csignal>
#include <iostream>

#include "server/base/file.hpp"
#include "server/base/terminal.hpp"
#include "server/cli/answer_arguments.hpp"
#include "server/cli/capture_arguments.hpp"
#include "server/cli/help_formatter.hpp"

namespace tidemark::server {
namespace {

constexpr int kCheckFailed = 1;
constexpr int kBadUsageOrInput = 2;

void dispatch(int argc, char** argv) {
    // The viewer reads its own options.
    if (argc > 1 && std::string_view(argv[1]) == "view") runViewer({argv + 2, argv + argc});

    CLI::App app("Show where a program's memory goes, while it runs", "tidemark");
    ImportCommand convert;
    ExportCommand exporting;
    ListCommand list;
    RecordCommand record;
    ReportCommand report;
    DiffCommand diff;
    CheckCommand check;
    RunCommand run;
    AttachCommand attach;
    ScanCommand scan;
    StopCommand stop;
    SymbolizeCommand symbolize;
    app.formatter(std::make_shared<HelpFormatter>());
    app.set_version_flag("--version", "tidemark " TIDEMARK_VERSION, "Print the version and exit");
    app.require_subcommand(0, 1);
    addRun(app, run);
    addAttach(app, attach);
    addList(app, list);
    addScan(app, scan);
    addStop(app, stop);
    addRecord(app, record);
    addReport(app, report);
    addDiff(app, diff);
    addCheck(app, check);
    addImport(app, convert);
    addExport(app, exporting);
    addSymbolize(app, symbolize);
    app.add_subcommand("view", "Open the viewer, on a FILE or HOST:PORT if one is given")
        ->group("Commands");
    app.footer(
        "Each command has a --help of its own. The exit status is 0 when done, 1 if a check\n"
        "failed, and 2 for bad usage or input; run exits as its program did.\n\n"
        "Examples:\n"
        "  tidemark run -- ./app                  # profile any program\n"
        "  tidemark attach 4711 --duration 30s    # or one that is running\n"
        "  tidemark list                          # find a running app\n"
        "  tidemark view :8187                    # watch it live\n"
        "  tidemark record :8187 -o run.tide      # or save its stream\n"
        "  tidemark report run.tide               # and read the answers\n"
        "  tidemark diff before.tide after.tide   # see what changed\n"
        "  tidemark check run.tide                # fail a CI job on leaks\n");
    try {
        app.parse(argc, argv);
        if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
    } catch (const CLI::Success& request) {
        app.exit(request);
    } catch (const CLI::ParseError& error) {
        const auto chosen = app.get_subcommands();
        const std::string command = chosen.empty() ? "" : chosen.front()->get_name() + " ";
        throw std::invalid_argument(error.what() + ("; see 'tidemark " + command + "--help'"));
    }
    if (!std::cout.flush()) throwSystemError("write", "to standard output");
}

}  // namespace

void say(std::string_view message) { std::cerr << "tidemark: " + printable(message) + "\n"; }

}  // namespace tidemark::server

int main(int argc, char** argv) {
    // A file that outgrows the user's limit is then an error that can be told. A handler,
    // unlike SIG_IGN, is not passed on to the programs that this one starts.
    if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
    try {
        tidemark::server::dispatch(argc, argv);
        return 0;
    } catch (const tidemark::server::CheckFailed&) {
        return tidemark::server::kCheckFailed;
    } catch (const std::exception& error) {
        tidemark::server::say(error.what());
        return tidemark::server::kBadUsageOrInput;
    }
}
