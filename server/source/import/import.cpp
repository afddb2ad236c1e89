// Tells a file's format from its first bytes, and hands it to that format's reader.
#include "server/source/import/import.hpp"

#include <algorithm>
#include <array>

#include "server/base/error.hpp"
#include "server/model/sum_limit.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/syntax/pickle.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server {
namespace {

using namespace importing;

constexpr std::string_view kCaptureMagic = "TIDEMARK";
constexpr std::size_t kSniffedBytes = std::size_t{1} << 20;
constexpr std::array<std::string_view, 2> kMemscopeTables{"memscope_dump", "leaks_dump"};
constexpr std::string_view kMemscope = "an msmemscope dump";

bool startsLikeCapture(std::string_view start) {
    return kCaptureMagic.starts_with(start.substr(0, kCaptureMagic.size()));
}

// Past white space, and the lines that are comments or code fences.
std::string_view firstWords(std::string_view text) {
    for (;;) {
        text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
        if (!text.starts_with("//") && !isCodeFence(text)) return text;
        text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
    }
}

bool hasJsonKey(std::string_view json, std::string_view key) {
    const std::string quoted = fmt::format("\"{}\"", key);
    for (std::size_t at = json.find(quoted); at != json.npos; at = json.find(quoted, at + 1)) {
        const std::size_t next = json.find_first_not_of(" \t\r\n", at + quoted.size());
        if (next != json.npos && json[next] == ':') return true;
    }
    return false;
}

bool startsLikeJobJsonl(std::string_view text) {
    return (text.starts_with('{') || text.starts_with('[')) && hasJsonKey(text, "job") &&
           hasJsonKey(text, "offset_ns") && hasJsonKey(text, "type") && !hasJsonKey(text, "ph");
}

void refuseArchive(std::string_view start) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kArchives{
        {{"PK\x03\x04", "zip"},
         {"\xfd"
          "7zXZ",
          "xz"},
         {"BZh", "bzip2"}}};
    for (const auto& [magic, name] : kArchives)
        if (start.starts_with(magic)) fail("it is packed with {}; unpack it first", name);
}

// Files that are easily taken for one that can be read.
void refuseLookAlike(std::string_view text) {
    if (text.starts_with('<') && text.find("Memory Timeline HTML") != text.npos)
        fail(
            "this page of export_memory_timeline() holds only a picture; export again with a name "
            "that ends in .raw.json.gz or .json");
    if (hasLineThatStartsWith(text, "massif arguments:"))
        fail("this is the output of ms_print; open the massif.out file that it was made from");
    if (hasLineThatStartsWith(text, "desc: xtree.") ||
        hasLineThatStartsWith(text, "creator: xtree"))
        fail(
            "this is one of Valgrind's xtree reports, which has totals for the whole run and no "
            "snapshots of the heap; open the massif.out file that valgrind --tool=massif writes");
    if (text.starts_with("heap profile:"))
        fail(
            "this is a heap profile of tcmalloc or of jemalloc 3; only those of jemalloc 4 and "
            "later, which start with heap_v2, can be read");
}

class Importer {
public:
    Importer(Input& input, File& output, std::stop_token stop)
        : input_(input), output_(output), stop_(std::move(stop)) {}

    Imported run() {
        const std::string_view start = input_.bytes().ahead(kSniffedBytes);
        const std::string_view text = firstWords(start);
        if (text.empty()) throw Error(input_.file().name() + " is empty");
        if (start.starts_with(kCaptureMagic)) return copyCapture();
        refuseArchive(start);
        if (startsLikePickle(start)) return build("a PyTorch memory snapshot", readTorchSnapshot);
        if (startsLikeSqlite(start)) return readDatabase();
        if (startsLikeHeaptrack(text)) return build("a heaptrack file", readHeaptrack);
        refuseLookAlike(text);
        if (startsLikeMassif(text)) return build("a massif file", readMassif);
        if (startsLikeJemallocProfile(text))
            return build("a jemalloc heap profile", readJemallocProfile);
        if (startsLikeTorchTimeline(text))
            return build("a PyTorch memory timeline", readTorchTimeline);
        if (startsLikeJobJsonl(text))
            return {"a jsonl export of a job", readJobJsonl(input_, output_, stop_)};
        if (text.starts_with('{') || text.starts_with('[')) {
            if (hasJsonKey(text, "traceEvents") ||
                (text.starts_with('[') && hasJsonKey(text, "ph")))
                return build("a PyTorch profiler trace", readTorchTrace);
            if (hasJsonKey(text, "type")) return build("a jsonl export", readJsonl);
        }
        return readCsv();
    }

private:
    template <class Read, class... Sources>
    Imported build(std::string_view format, Read read, Sources&... sources) {
        CaptureBuilder builder(output_, stop_);
        builder.process().name = std::filesystem::path(input_.file().name()).filename();
        builder.process().origin = protocol::Origin::Import;
        const Ending ending = read(input_, sources..., builder);
        input_.setPosition({});
        return {std::string(format), builder.finish(ending.ended, ending.time)};
    }

    Imported copyCapture() {
        ByteQueue& bytes = input_.bytes();
        for (std::uint64_t offset = 0; !bytes.ahead(1).empty();) {
            const std::string_view part = bytes.ahead(1);
            const protocol::ByteView view(reinterpret_cast<const std::uint8_t*>(part.data()),
                                          part.size());
            if (offset == 0) protocol::checkPreamble(view);
            output_.write(offset, view);
            offset += part.size();
            bytes.skip(part.size());
        }
        return {"a Tidemark capture"};
    }

    Imported readDatabase() {
        const std::unique_ptr<Table> table = openSqlite(input_, kMemscopeTables);
        if (!table) fail("it is an SQLite database, but has no table '{}'", kMemscopeTables[0]);
        return build(kMemscope, readMemscope, *table);
    }

    Imported readCsv() {
        const std::array<CsvLayout, 4> layouts{{
            {kMemscope,
             {"Event", "Event Type", "Timestamp(ns)", "Process Id", "Device Id", "Ptr", "Attr"}},
            {"an RMM log", {"Time", "Action", "Pointer", "Size"}},
            {"a timeline-csv export", {"timestamp_ms", "event", "size_bytes"}},
            {"an events-csv export", {"event", "time_ns", "size", "pool"}},
        }};
        constexpr std::array kReaders{readMemscope, readRmmLog, readTimelineCsv, readEventsCsv};
        const std::optional<CsvFile> csv = openCsv(input_, layouts);
        if (csv) return build(layouts[csv->layout].name, kReaders[csv->layout], *csv->table);
        throw Error(input_.file().name() +
                    " is not a Tidemark capture, and from byte 0 on it matches no format that can "
                    "be imported: a PyTorch snapshot, trace or memory timeline, heaptrack, massif, "
                    "jemalloc, RMM, msmemscope, jsonl, events-csv or timeline-csv");
    }

    Input& input_;
    File& output_;
    std::stop_token stop_;
};

}  // namespace

bool needsImport(const File& file) {
    const protocol::Bytes start =
        file.read(0, std::min<std::uint64_t>(file.status().st_size, kCaptureMagic.size()));
    return !startsLikeCapture({reinterpret_cast<const char*>(start.data()), start.size()});
}

bool importsAsJob(const File& file) try {
    if (!needsImport(file)) return false;
    const ImportWatch watch;
    Position position;
    Input input(file, watch, position);
    const std::string_view start = input.bytes().ahead(kSniffedBytes);
    return startsLikeCapture(start) || startsLikeJobJsonl(firstWords(start));
} catch (const Fault&) {
    return false;  // importFile() tells of it, with its place
}

Imported importFile(const File& input, File& output, const ImportWatch& watch) {
    Position position;
    const auto explain = [&](const std::exception& fault) {
        const std::string where =
            position.unit.empty() ? "" : fmt::format(", {} {}", position.unit, position.number);
        return Error(fmt::format("{}{}: {}", input.name(), where, fault.what()));
    };
    try {
        Input bytes(input, watch, position);
        return Importer(bytes, output, watch.stop).run();
    } catch (const Fault& fault) {
        throw explain(fault);
    } catch (const SumPastLimit& fault) {
        throw explain(fault);
    } catch (const protocol::FormatError& fault) {
        throw explain(fault);
    } catch (const std::bad_alloc&) {
        throw explain(Fault("there is not enough memory to import it"));
    }
}

}  // namespace tidemark::server
