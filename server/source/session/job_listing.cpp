#include "server/source/session/job_listing.hpp"

#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <map>
#include <utility>

#include "protocol/packing.hpp"
#include "protocol/tables.hpp"
#include "server/source/import/import.hpp"
#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {
namespace {

using protocol::ChunkHeader;
using protocol::ChunkKind;
using protocol::JobProcess;
using protocol::kChunkHeaderBytes;
using protocol::StreamId;

// Reads a little ahead, since short processes leave many small chunks in a row.
class HeaderReader {
public:
    explicit HeaderReader(const ListedFile& source) : source_(source) {}

    // Nothing unless the whole chunk lies in the file.
    std::optional<ChunkHeader> at(std::uint64_t offset) {
        constexpr std::uint64_t kWindowBytes = 4096;
        if (offset + kChunkHeaderBytes > source_.bytes) return std::nullopt;
        if (offset < start_ || offset + kChunkHeaderBytes > start_ + window_.size()) {
            start_ = offset;
            window_.resize(std::min(kWindowBytes, source_.bytes - offset));
            source_.file.read(offset, window_);
        }
        const auto header = protocol::parseChunkHeader(std::span(window_).subspan(offset - start_));
        return header && offset + header->chunkBytes() <= source_.bytes ? header : std::nullopt;
    }

private:
    const ListedFile& source_;
    std::uint64_t start_ = 0;
    protocol::Bytes window_;
};

class JobLister {
public:
    explicit JobLister(std::shared_ptr<const ListedFile> source) : source_(std::move(source)) {}

    JobListing list() {
        if (mayBeJobFile()) readHeaders();
        if (hasTable_) gatherProcesses();
        if (listing_.isJobFile) return std::move(listing_);
        return {.processes = {{{.isFirst = true}, StreamInFile{source_}}}};
    }

private:
    struct Found {
        std::optional<JobProcess> row;
        std::vector<FileSpan> spans;
        std::uint64_t sequence = 0;  // of its last numbered chunk
        bool hasOpening = false;
    };

    bool isSound(std::uint64_t offset, const ChunkHeader& header) const {
        return protocol::checksumHolds(source_->file.read(offset, header.chunkBytes()));
    }

    // If its first chunks are damaged, only the rest can tell.
    bool mayBeJobFile() {
        try {
            protocol::checkPreamble(
                source_->file.read(0, std::min(source_->bytes, protocol::kPreambleBytes)));
        } catch (const protocol::FormatError&) {
            return false;
        }
        const std::optional<ChunkHeader> first = headers_.at(protocol::kPreambleBytes);
        if (!first) return true;
        const std::uint64_t offset = protocol::kPreambleBytes + first->chunkBytes();
        const std::optional<ChunkHeader> second = headers_.at(offset);
        return !second || second->kind == ChunkKind::Job || !isSound(offset, *second);
    }

    // A chunk is believed if another follows where it says. Its reader checks it in full.
    void readHeaders() {
        std::uint64_t offset = protocol::kPreambleBytes;
        std::optional<FileScanner> search;
        while (offset < source_->bytes) {
            std::optional<ChunkHeader> header = headers_.at(offset);
            const std::uint64_t end = header ? offset + header->chunkBytes() : 0;
            if (!header || (!headers_.at(end) && !isSound(offset, *header))) {
                if (!search) search.emplace(source_->file);
                search->jumpTo(offset);
                const std::optional<ScannedChunk> next = search->next(source_->bytes);
                if (!next) return;
                damage_ = {offset, next->offset - offset};
                offset = next->offset;
                header = next->header;
            }
            take(offset, *header);
            offset += header->chunkBytes();
        }
    }

    void take(std::uint64_t offset, const ChunkHeader& header) {
        // Readers append symbols to a file whose end is torn.
        if (damage_.bytes != 0 && header.kind != ChunkKind::Symbols) noteDamage(damage_.offset);
        if (header.kind == ChunkKind::Job) return readTable(offset, header);
        Found& stream = found_[header.stream];
        stream.hasOpening |= header.kind == ChunkKind::Process;
        const bool hasLostChunks =
            header.sequence != 0 &&
            header.sequence != std::exchange(stream.sequence, header.sequence) + 1;
        if (hasLostChunks && damage_.bytes != 0 && !stream.spans.empty() &&
            stream.spans.back().end() <= damage_.offset)
            appendSpan(stream.spans, damage_);
        appendSpan(stream.spans, {offset, header.chunkBytes()});
    }

    void noteDamage(std::uint64_t offset) {
        if (!std::exchange(isDamaged_, true))
            listing_.notices.push_back(fmt::format(
                "The file is damaged at byte {}, so a process may be missing from it.", offset));
    }

    void readTable(std::uint64_t offset, const ChunkHeader& header) {
        protocol::JobChanges changes;
        try {
            changes = protocol::decode<protocol::JobChanges>(
                protocol::unpack(source_->file.read(offset, header.chunkBytes())));
            unpackedBytes_ += header.rawBytes;
        } catch (const protocol::FormatError&) {
            return noteDamage(offset);
        }
        if (unpackedBytes_ / protocol::mostRawBytesPerStored(header.kind) > source_->bytes)
            throw Error(source_->file.name() + " is refused: its table of processes is too large");
        hasTable_ = true;
        for (JobProcess& row : changes.processes) {
            // Sums of times must not overflow, whatever the file says.
            row.startUnixNs = std::clamp<std::int64_t>(row.startUnixNs, 0, INT64_MAX / 2);
            row.duration = std::clamp<std::int64_t>(row.duration, 0, INT64_MAX / 4);
            Found& stream = found_[row.stream];
            stream.row = std::move(row);
        }
        if (!changes.peak.empty()) {
            listing_.peak = changes.peak.front();
            shares_ = std::move(changes.shares);
        }
        for (protocol::JobNotice& notice : changes.notices)
            listing_.notices.push_back(std::move(notice.text));
        if (!changes.trimming.empty())
            listing_.trimmedProcesses = changes.trimming.front().processes;
    }

    // The children of a dropped program hang from the program that took its place.
    void passOverDroppedPrograms() {
        std::map<std::uint32_t, std::vector<StreamId>> droppedByPid;
        std::map<StreamId, StreamId> heirs;
        for (const auto& [id, stream] : found_) {
            if (!stream.row) continue;
            if (stream.row->state == JobProcess::State::Dropped)
                droppedByPid[stream.row->pid].push_back(id);
            else if (const auto dropped = droppedByPid.extract(stream.row->pid))
                for (const StreamId earlier : dropped.mapped()) heirs[earlier] = id;
        }
        std::erase_if(found_, [](const auto& entry) {
            return entry.second.row && entry.second.row->state == JobProcess::State::Dropped;
        });
        for (auto& [id, stream] : found_)
            if (stream.row && heirs.contains(stream.row->parent))
                stream.row->parent = heirs[stream.row->parent];
    }

    void gatherProcesses() {
        passOverDroppedPrograms();
        std::map<StreamId, std::uint64_t> shares;
        for (const protocol::JobShare& share : shares_) shares[share.stream] = share.residentBytes;
        std::vector<JobListing::Process>& processes = listing_.processes;
        for (auto& [id, stream] : found_) {
            if (!stream.row && !stream.hasOpening) continue;
            JobListing::Process& process = processes.emplace_back(
                JobListing::Process{std::move(stream.row).value_or(JobProcess{.stream = id})});
            if (!stream.spans.empty()) process.stream = {source_, id, std::move(stream.spans)};
            if (shares.contains(id)) process.residentAtPeak = shares[id];
        }
        const auto claim = [](const JobListing::Process& process) {
            const JobProcess& row = process.row;
            const bool holdsRank = row.rank >= 0 && row.state != JobProcess::State::Replaced;
            return std::tuple(process.stream.has_value(), holdsRank, holdsRank ? row.peakBytes : 0,
                              row.isFirst, row.isFirst ? row.stream : 0);
        };
        const auto main = std::ranges::max_element(processes, {}, claim);
        if (main == processes.end() || !main->stream) return;
        listing_.main = main - processes.begin();
        listing_.isJobFile = true;
        const int descriptor = source_->file.descriptor();
        listing_.isBeingWritten =
            ::flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        ::flock(descriptor, LOCK_UN);
    }

    const std::shared_ptr<const ListedFile> source_;
    HeaderReader headers_{*source_};
    JobListing listing_;
    std::map<StreamId, Found> found_;
    std::vector<protocol::JobShare> shares_;
    FileSpan damage_;  // the latest
    bool isDamaged_ = false;
    bool hasTable_ = false;
    std::uint64_t unpackedBytes_ = 0;
};

File openAsJob(const std::filesystem::path& path) {
    File file = File::openToRead(path);
    if (!importsAsJob(file)) return file;
    File imported = File::makeScratch();
    importFile(file, imported);
    return imported;
}

}  // namespace

void appendSpan(std::vector<FileSpan>& spans, FileSpan span) {
    if (!spans.empty() && spans.back().end() == span.offset)
        spans.back().bytes += span.bytes;
    else
        spans.push_back(span);
}

JobListing listJob(const std::filesystem::path& path) {
    File file = openAsJob(path);
    const auto bytes = static_cast<std::uint64_t>(file.status().st_size);
    return JobLister(std::make_shared<const ListedFile>(ListedFile{std::move(file), bytes})).list();
}

}  // namespace tidemark::server
