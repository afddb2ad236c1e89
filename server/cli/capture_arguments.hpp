// The arguments of the commands that make and convert captures. Only main.cpp includes this.
#pragma once

#include "server/base/quantities.hpp"
#include "server/cli/add_command.hpp"
#include "server/cli/commands.hpp"

namespace tidemark::server {

inline constexpr const char* kKeepHelp =
    "Stay within SIZE on disk, as in 2G, by dropping old detail";

inline std::string whyNotAPid(const std::string& text) {
    const std::uint64_t pid = parseWholeNumber(text).value_or(0);
    return pid != 0 && pid <= std::numeric_limits<int>::max()
               ? ""
               : text + " is not a process id; 'tidemark list' and 'pgrep NAME' show those";
}

inline void addImport(CLI::App& app, ImportCommand& convert) {
    CLI::App& command = addCommand(app, convert, "import", "Make a capture of another tool's file",
                                   "  tidemark import snapshot.pickle -o snapshot.tide\n"
                                   "  tidemark import heaptrack.app.1234.zst -o app.tide");
    command
        .add_option("FILE", convert.file,
                    "From PyTorch, heaptrack, massif, jemalloc, RMM, msmemscope or an export")
        ->required()
        ->type_name("");
    command.add_option("-o,--output", convert.output, "The capture to write")
        ->required()
        ->type_name("FILE");
}

inline void addExport(CLI::App& app, ExportCommand& options) {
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
    command.add_option("--process", options.process, kProcessHelp)->type_name("PID|NAME");
    command.add_flag("--per-device", options.perDevice,
                     "events-csv, sqlite: a file for each device");
    command
        .add_option("--pool", options.pool, "timeline-csv, folded, pprof: only this pool's blocks")
        ->type_name("NAME");
    command
        .add_option("--by", options.weight, "folded: peak (the default), live, allocated or count")
        ->type_name("WEIGHT");
}

inline void addList(CLI::App& app, ListCommand& list) {
    CLI::App& command = addCommand(app, list, "list", "Show your running apps and recordings",
                                   "  tidemark list --json | jq -r '.[0].address'");
    command.add_flag("--json", list.json, "Print JSON");
}

inline void addRecord(CLI::App& app, RecordCommand& record) {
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

inline void addRun(CLI::App& app, RunCommand& run) {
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
    command.add_flag("--wait", run.wait, "Wait for every descendant, and not only the program");
    command.add_flag("--no-scan", run.noScan, "Leave out the scan for lost blocks at exit");
    command.add_option("--suppressions", run.suppressions, "Leaks to leave out of the summary")
        ->allow_extra_args(false)
        ->type_name("FILE");
    command.add_option("CMD", run.command, "The program and its arguments")
        ->required()
        ->type_name("");
}

inline void addAttach(CLI::App& app, AttachCommand& attach) {
    CLI::App& command =
        addCommand(app, attach, "attach", "Profile a running process, and leave it running",
                   "  tidemark attach 4711 --duration 30s -o service.tide\n"
                   "  tidemark attach 4711 --view");
    command.add_option("PID", attach.pid, "The process")
        ->required()
        ->check(whyNotAPid)
        ->type_name("");
    command
        .add_option("-o,--output", attach.output, "The capture to write; default: PROGRAM.PID.tide")
        ->type_name("FILE");
    command
        .add_option("--duration", attach.duration,
                    "Leave after TIME, as in 30s; default: at Ctrl-C")
        ->type_name("TIME");
    command.add_flag("--view", attach.view, "Open the viewer on it, live");
    command
        .add_option("--sample", attach.sample, "Record about one malloc in each BYTES, as in 512K")
        ->envname("TIDEMARK_SAMPLE")
        ->type_name("BYTES");
    command.add_option("--keep", attach.keep, kKeepHelp)->type_name("SIZE");
    command.add_flag("--no-scan", attach.noScan,
                     "Leave out the scan for lost blocks before leaving");
    command.add_option("--suppressions", attach.suppressions, "Leaks to leave out of the summary")
        ->allow_extra_args(false)
        ->type_name("FILE");
}

inline void addScan(CLI::App& app, ScanCommand& scan) {
    CLI::App& command =
        addCommand(app, scan, "scan", "Find lost blocks and holders in a running program",
                   "  tidemark scan 4711\n"
                   "  tidemark scan 4711 --json | jq .lost_bytes");
    const auto positive = CLI::Range(1, std::numeric_limits<int>::max()).description("");
    command.add_option("PID", scan.pid, "A process that is being recorded; see tidemark list")
        ->required()
        ->check(whyNotAPid)
        ->type_name("");
    command.add_flag("--json", scan.json, "Print JSON");
    command.add_option("--top", scan.top, "Rows in each list; default: 10")
        ->check(positive)
        ->type_name("N");
    command.add_option("--suppressions", scan.suppressions, "Leaks to leave out")
        ->allow_extra_args(false)
        ->type_name("FILE");
}

inline void addStop(CLI::App& app, StopCommand& stop) {
    CLI::App& command =
        addCommand(app, stop, "stop", "End a recording that goes on in the background",
                   "  tidemark stop 4711");
    command
        .add_option("PID", stop.pid, "The recording, or one of its processes; see tidemark list")
        ->required()
        ->check(whyNotAPid)
        ->type_name("");
}

inline void addSymbolize(CLI::App& app, SymbolizeCommand& symbolize) {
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

}  // namespace tidemark::server
