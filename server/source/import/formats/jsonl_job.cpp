// Reads the JSONL export of a job into a job's file. Each process is a whole capture by itself.
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <set>

#include "protocol/chunk.hpp"
#include "protocol/job.hpp"
#include "protocol/tables.hpp"
#include "server/base/quantities.hpp"
#include "server/source/import/formats/record_reader.hpp"
#include "server/source/import/syntax/json.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

// The inverse of describeEnding().
void readHowItEnded(std::string_view words, protocol::JobProcess& row) {
    using enum protocol::JobProcess::State;
    row.state = words == "exec"           ? Replaced
                : words == "running"      ? Running
                : words == "left running" ? LeftRunning
                                          : Ended;
    const std::uint64_t number = parseWholeNumber(words.substr(words.find(' ') + 1)).value_or(0);
    if (words.starts_with("status ")) row.waitStatus = W_EXITCODE(number & 0xFF, 0);
    if (words.starts_with("signal ")) row.waitStatus = static_cast<int>(number & 0x7F);
    for (int signal = 1; signal < NSIG && words.starts_with("SIG"); ++signal)
        if (const char* const name = sigabbrev_np(signal); name && words.substr(3) == name)
            row.waitStatus = signal;
}

class JobJsonlReader {
public:
    JobJsonlReader(Input& input, File& output, std::stop_token stop)
        : json_(input), output_(output), stop_(std::move(stop)) {}

    std::vector<std::string> read() {
        append(protocol::preamble());
        std::set<std::string> notices;
        json_.take('[');  // the same records in one JSON list read as well
        for (std::optional<Value> record = nextRecord(); record;) {
            const protocol::JobProcess row = rowOf((*record)["job"].required());
            File part = File::makeScratch();
            CaptureBuilder builder(part, stop_);
            builder.process().origin = protocol::Origin::Import;
            RecordReader reader(builder);
            do {
                reader.read(*record);
                record = nextRecord();
            } while (record && lowerCase(trimmed((*record)["type"].text())) != "process");
            const Ending ending = reader.finish();
            for (std::string& notice : builder.finish(ending.ended, ending.time))
                notices.insert(std::move(notice));
            appendStream(part, row);
        }
        return {notices.begin(), notices.end()};
    }

private:
    std::optional<Value> nextRecord() {
        json_.take(',');
        json_.take(']');
        return json_.atEnd() ? std::nullopt : std::optional(json_.value("the record"));
    }

    // Readers take its pid and its figures from the stream.
    protocol::JobProcess rowOf(const Value& job) {
        constexpr std::size_t kMostProcesses = std::size_t{1} << 24;
        const auto stream = static_cast<protocol::StreamId>(streams_.size());
        const auto parent = streams_.find(job["parent"].countOr(0));
        protocol::JobProcess row{.stream = stream,
                                 .parent = parent != streams_.end() ? parent->second : 0,
                                 .isFirst = stream == 0,
                                 .name = std::string(job["name"].text())};
        readHowItEnded(job["ended_with"].text(), row);
        const std::uint64_t number = job["process"].required().count();
        if (!streams_.emplace(number, stream).second) fail("process {} comes twice", number);
        if (streams_.size() == kMostProcesses) fail("it has too many processes");
        return row;
    }

    // The row follows the first chunk, since a file's second chunk tells that it is a job's.
    void appendStream(const File& part, const protocol::JobProcess& row) {
        protocol::Bytes table = packer_.pack(protocol::ChunkKind::Job, 0,
                                             protocol::encode(protocol::JobChanges{{row}}));
        const auto end = static_cast<std::uint64_t>(part.status().st_size);
        for (std::uint64_t offset = protocol::kPreambleBytes; offset < end;) {
            const auto header =
                protocol::parseChunkHeader(part.read(offset, protocol::kChunkHeaderBytes));
            protocol::Bytes chunk = part.read(offset, header.value().chunkBytes());
            offset += chunk.size();
            protocol::moveToStream(chunk, row.stream);
            append(chunk);
            append(std::exchange(table, {}));
        }
    }

    void append(protocol::ByteView bytes) {
        output_.write(written_, bytes);
        written_ += bytes.size();
    }

    JsonReader json_;
    File& output_;
    std::stop_token stop_;
    protocol::ChunkPacker packer_;
    std::map<std::uint64_t, protocol::StreamId> streams_;  // by the numbers in the file
    std::uint64_t written_ = 0;
};

}  // namespace

std::vector<std::string> readJobJsonl(Input& input, File& output, std::stop_token stop) {
    return JobJsonlReader(input, output, std::move(stop)).read();
}

}  // namespace tidemark::server::importing
