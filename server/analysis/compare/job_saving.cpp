#include "server/analysis/compare/job_saving.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "protocol/bytes.hpp"
#include "protocol/tables.hpp"
#include "server/base/output_file.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {
namespace {

// A process's new stream number is its place among these.
struct SavedProcess {
    protocol::JobProcess row;
    std::optional<StreamInFile> stream;
    Session* session = nullptr;  // takes the place of the stream
};

std::vector<SavedProcess> listedProcesses(const ProcessList& list) {
    std::vector<SavedProcess> saved;
    for (const ListedProcess& process : list.processes()) {
        protocol::JobProcess& row =
            saved.emplace_back(SavedProcess{process.row, process.stream}).row;
        row.parent = static_cast<protocol::StreamId>(process.parent);
        row.isFirst = process.parent == saved.size() - 1;
    }
    return saved;
}

// Their rows say that they are running, so that readers take the figures from the streams.
void addReceived(std::vector<SavedProcess>& saved, std::vector<ReceivedProcess> received) {
    const auto processOf = [](const ReceivedProcess& one) {
        return overviewOf(*one.session->capture()).process;
    };
    std::ranges::stable_sort(received, {},
                             [&](const auto& one) { return processOf(one).startUnixNs; });
    std::map<std::uint32_t, protocol::StreamId> byPid;
    for (std::size_t place = 0; place < saved.size(); ++place)
        byPid[saved[place].row.pid] = static_cast<protocol::StreamId>(place);
    for (const ReceivedProcess& one : received) {
        if (one.place) {
            // The file of a process that has ended has its start too, which a late viewer lacks.
            SavedProcess& known = saved.at(*one.place);
            if (known.row.state == protocol::JobProcess::State::Running || !known.stream ||
                one.session->status().unsaved)
                known.session = one.session;
            continue;
        }
        const protocol::Process process = processOf(one);
        saved.push_back({.row = {.pid = process.pid,
                                 .parent = byPid[process.parent],
                                 .isFirst = saved.empty(),
                                 .name = one.name,
                                 .rank = process.rank,
                                 .startUnixNs = process.startUnixNs},
                         .session = one.session});
        byPid[process.pid] = static_cast<protocol::StreamId>(saved.size() - 1);
    }
}

protocol::Bytes packSavedTable(const ProcessList* list, const std::vector<SavedProcess>& saved) {
    constexpr std::size_t kRowsPerChunk = 4096;
    protocol::JobChanges changes;
    if (list != nullptr) {
        if (list->residentPeak()) changes.peak = {*list->residentPeak()};
        for (std::size_t place = 0; place < list->size(); ++place)
            if (const std::uint64_t share = (*list)[place].residentAtPeak; share != 0)
                changes.shares.push_back({static_cast<protocol::StreamId>(place), share});
        for (const std::string& notice : list->notices()) changes.notices.push_back({notice});
    }
    protocol::Bytes chunks;
    protocol::ChunkPacker packer;
    for (std::size_t place = 0; place < saved.size(); ++place) {
        changes.processes.push_back(saved[place].row);
        changes.processes.back().stream = static_cast<protocol::StreamId>(place);
        if (changes.processes.size() == kRowsPerChunk || place + 1 == saved.size())
            protocol::append(chunks, packer.pack(protocol::ChunkKind::Job, 0,
                                                 protocol::encode(std::exchange(changes, {}))));
    }
    return chunks;
}

}  // namespace

void saveJob(const ProcessList* list, const std::vector<ReceivedProcess>& received,
             const std::filesystem::path& target, const std::stop_token& stop) {
    std::vector<SavedProcess> saved;
    if (list != nullptr) saved = listedProcesses(*list);
    addReceived(saved, received);
    protocol::Bytes table = packSavedTable(list, saved);

    OutputFile output(target, OutputFile::Kind::Capture);
    output.append(protocol::preamble());
    std::vector<std::function<void()>> marks;
    for (std::size_t place = 0; place < saved.size(); ++place) {
        const SavedProcess& process = saved[place];
        std::optional<CaptureFile> file;
        if (process.session != nullptr) {
            File copy = File::makeScratch();
            marks.push_back(process.session->copyTo(copy, stop));
            file.emplace(std::move(copy));
        } else if (process.stream) {
            file.emplace(*process.stream);
        } else {
            continue;
        }
        FileScanner scanner(*file);
        while (const std::optional<ScannedChunk> chunk = scanner.next(file->size())) {
            if (stop.stop_requested()) throw Cancelled{};
            protocol::Bytes bytes(chunk->bytes.begin(), chunk->bytes.end());
            protocol::moveToStream(bytes, static_cast<protocol::StreamId>(place));
            // The second chunk tells that the file is a job's.
            protocol::append(bytes, std::exchange(table, {}));
            output.append(bytes);
        }
    }
    output.commit();
    for (const std::function<void()>& markSaved : marks) markSaved();
}

}  // namespace tidemark::server
