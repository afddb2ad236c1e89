#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <csignal>
#include <iostream>

#include "server/cli/answer_arguments.hpp"
#include "server/cli/commands.hpp"
#include "server/cli/help_formatter.hpp"
#include "server/session/file.hpp"
#include "server/text/terminal.hpp"

namespace tidemark::server {
namespace {

constexpr int kCheckFailed = 1;
constexpr int kBadUsageOrInput = 2;
constexpr const char* kKeepHelp = "Stay within SIZE on disk, as in 2G, by dropping old detail";

void addImport(CLI::App& app, ImportCommand& convert) {
    CLI::App& command = addCommand(app, convert, "import", "Make a capture of another tool's file",
                                   "  tidemark import snapshot.pickle -o snapshot.tide\n"
                                   "  tidemark import heaptrack.app.1234.zst -o app.tide");
    command
        .add_option("FILE", convert.file,
                    "From PyTorch, heaptrack, RMM or msmemscope, or a jsonl or CSV export")
        ->required()
        ->type_name("");
    command.add_option("-o,--output", convert.output, "The capture to write")
        ->required()
        ->type_name("FILE");
}

void addExport(CLI::App& app, ExportCommand& options) {
    CLI::App& command = addCommand(app, options, "export", "Write a capture for another tool",
                                   "  tidemark export run.tide --format sqlite -o run.sqlite\n"
                                   "  tidemark export run.tide --format folded --by live -o -");
    command.add_option("FILE", options.file, "The capture")->required()->type_name("");
    command
        .add_option("--format", options.format,
                    "jsonl, timeline-csv, zones-csv, events-csv, sqlite, chrome, folded or pprof")
        ->required()
        ->type_name("FORMAT");
    command
        .add_option("-o,--output", options.output, "The file to write, or - for standard output")
        ->required()
        ->type_name("OUT");
    command.add_flag("--per-device", options.perDevice,
                     "events-csv, sqlite: a file for each device");
    command
        .add_option("--pool", options.pool, "timeline-csv, folded, pprof: only this pool's blocks")
        ->type_name("NAME");
    command
        .add_option("--by", options.weight, "folded: peak (the default), live, allocated or count")
        ->type_name("WEIGHT");
}

void addList(CLI::App& app, ListCommand& list) {
    CLI::App& command = addCommand(app, list, "list", "Show your apps that wait for a viewer",
                                   "  tidemark list --json | jq -r '.[0].address'");
    command.add_flag("--json", list.json, "Print JSON");
}

void addRecord(CLI::App& app, RecordCommand& record) {
    CLI::App& command =
        addCommand(app, record, "record", "Save a live stream until the app ends or Ctrl-C",
                   "  tidemark record :8187 -o run.tide\n"
                   "  TIDEMARK_TOKEN=secret tidemark record server:8187 -o run.tide\n"
                   "  tidemark record :8187 -o week.tide --keep 2G\n"
                   "  TIDEMARK_TOKEN=secret tidemark record :8187 --listen :9000");
    command.add_option("HOST:PORT", record.address, "Where the app listens")
        ->required()
        ->type_name("");
    command
        .add_option("-o,--output", record.output, "The capture to write; optional with --listen")
        ->type_name("FILE");
    command.add_option("--keep", record.keep, kKeepHelp)->type_name("SIZE");
    command.add_option("--listen", record.listen, "Relay the stream to viewers, with symbols")
        ->type_name("HOST:PORT");
    command
        .add_option("--reconnect", record.reconnect,
                    "How long to try after a dropped link; default: 30s")
        ->type_name("TIME");
    command
        .add_option("--token", record.token,
                    "The secret; default: your own app's, else $TIDEMARK_TOKEN")
        ->type_name("TOKEN");
}

void addRun(CLI::App& app, RunCommand& run) {
    CLI::App& command = addCommand(app, run, "run", "Profile an unchanged program",
                                   "  tidemark run -o run.tide -- ./server --port 80\n"
                                   "  tidemark run --view -- python3 train.py");
    command.positionals_at_end();
    command
        .add_option("-o,--output", run.output, "The capture to write; default: PROGRAM.PID.tide")
        ->type_name("FILE");
    command.add_flag("--view", run.view, "Open the viewer on it, live");
    command.add_option("--sample", run.sample, "Record about one malloc in each BYTES, as in 512K")
        ->envname("TIDEMARK_SAMPLE")
        ->type_name("BYTES");
    command.add_option("--keep", run.keep, kKeepHelp)->type_name("SIZE");
    command.add_option("--suppressions", run.suppressions, "Leaks to leave out of the summary")
        ->allow_extra_args(false)
        ->type_name("FILE");
    command.add_option("CMD", run.command, "The program and its arguments")
        ->required()
        ->type_name("");
}

void addSymbolize(CLI::App& app, SymbolizeCommand& symbolize) {
    CLI::App& command =
        addCommand(app, symbolize, "symbolize", "Add names from debug files to a capture",
                   "  tidemark symbolize run.tide --debug-dir build");
    command.add_option("FILE", symbolize.file, "The capture")->required()->type_name("");
    command
        .add_option("--debug-dir", symbolize.debugFolders,
                    "Holds debug files or unstripped binaries, at any depth")
        ->allow_extra_args(false)
        ->check(CLI::ExistingDirectory.description(""))
        ->type_name("DIR");
}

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
    SymbolizeCommand symbolize;
    app.formatter(std::make_shared<HelpFormatter>());
    app.set_version_flag("--version", "tidemark " TIDEMARK_VERSION, "Print the version and exit");
    app.require_subcommand(0, 1);
    addRun(app, run);
    addList(app, list);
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
