// Opens a capture from its stored index, or else reads it and stores the index.
#include <malloc.h>

#include <thread>
#include <unordered_set>

#include "server/base/error.hpp"
#include "server/base/output_file.hpp"
#include "server/index/stored_index.hpp"
#include "server/model/overview.hpp"
#include "server/source/import/import.hpp"
#include "server/source/session/capture_file.hpp"
#include "server/source/session/file_chunks.hpp"
#include "server/source/session/known_binary.hpp"
#include "server/source/session/last_checkpoint.hpp"
#include "server/source/session/session_base.hpp"
#include "server/source/symbols/symbolizer.hpp"

namespace tidemark::server {
namespace {

using State = SessionStatus::State;

// How far the progress has come after each part of the work. The last is symbols.
constexpr double kImported = 0.7;
constexpr double kIndexed = 0.95;
constexpr double kProgressStep = 0.01;
// A process with less, which shares its file with others, is read faster than its index is stored.
constexpr std::uint64_t kLeastIndexedBytes = std::uint64_t{256} << 10;
// A first picture is worth its time only where it skips most of a long file.
constexpr std::uint64_t kLeastSkippedBytes = std::uint64_t{4} << 20;

// Adds the symbols that a file lacks. It takes definitions from the store, which has decoded them.
class Naming {
public:
    Naming(CaptureFile& file, std::stop_token stop) : file_(file), stop_(std::move(stop)) {}

    void note(const ScannedChunk& chunk) {
        if (stop_.stop_requested()) throw Cancelled{};
        if (chunk.header.sequence == 0 && noted_.insert(chunk.offset).second)
            symbolizer_.observe(chunk.bytes);
    }

    // Returns whether there are any. Those of an earlier call come again, to replace the file's.
    bool nameFrames(Store& store) {
        symbolizer_.observe(store.codeInUse());
        for (const protocol::Bytes& chunk : symbolizer_.resolve(stop_))
            added_.emplace_back(file_.add(chunk), chunk);
        if (stop_.stop_requested()) throw Cancelled{};
        for (const auto& [offset, chunk] : added_) store.append(chunk, offset);
        return !added_.empty();
    }

private:
    CaptureFile& file_;
    std::stop_token stop_;
    Symbolizer symbolizer_;
    std::unordered_set<std::uint64_t> noted_;  // offsets
    std::vector<std::pair<std::uint64_t, protocol::Bytes>> added_;
};

class FileSession final : public SessionBase {
public:
    // It is called on the loader's thread, and may throw.
    using Finder = std::function<StreamInFile()>;

    FileSession(const Finder& find, Listener listener)
        : SessionBase(State::Loading, std::move(listener)),
          loader_([this, find](const std::stop_token& stop) { run(find, stop); }) {}

    void stop() override { loader_.request_stop(); }
    void reconnect() override {}

    void save(const std::filesystem::path& target, const std::stop_token& stop) override {
        waitUnlessStopped(stop);
        if (status().state != State::Loaded) throw Error("there is no loaded capture to save");
        if (foreign_) checkIsNotInput(target, {foreign_->file.name()});
        file_->saveAs(target, stop);
    }

private:
    void run(const Finder& find, const std::stop_token& stop) {
        try {
            publish([](SessionStatus& now) { now = {.state = State::Loaded, .progress = 1}; },
                    load(find(), stop));
        } catch (const Cancelled&) {
            publish([](SessionStatus& now) { now = {State::Cancelled}; });
        } catch (const std::exception& error) {
            publish([&](SessionStatus& now) { now = {State::Failed, error.what()}; });
        }
    }

    CapturePtr load(const StreamInFile& stream, const std::stop_token& stop) {
        const std::filesystem::path path = stream.source->file.name();
        file_ = openOrImport(stream, stop);
        if (CapturePtr stored = loadStored(path)) return stored;
        std::vector<protocol::ModuleDef> unsettled;
        CapturePtr capture = readEvents(unsettled, stop);
        const std::optional<StoredIndex> index = indexOf(path);
        if (!index) return capture;
        std::vector<KnownBinary> binaries;
        binaries.reserve(unsettled.size());
        for (const protocol::ModuleDef& module : unsettled)
            binaries.emplace_back(module, overviewOf(*capture).process);
        const Transfer extra = [&](Archive& archive) { archive(binaries, file_->addedSymbols()); };
        if (!index->save(*capture, extra)) return capture;
        // The mapped copy takes less memory, and its findings can be stored with it.
        protocol::Bytes symbols;
        if (CapturePtr stored =
                index->load(file_, [&](Archive& archive) { archive(binaries, symbols); }))
            capture = std::move(stored);
        ::malloc_trim(0);
        return capture;
    }

    // An imported file's events lie in a scratch file, so its index would be of no use later.
    std::optional<StoredIndex> indexOf(const std::filesystem::path& path) const {
        const IndexCache cache = IndexCache::ofUser();
        const bool isMinor = file_->streamBytes() < std::min(kLeastIndexedBytes, file_->size() / 2);
        const std::optional<std::uint64_t> version =
            foreign_ || isMinor || cache.isOff() ? std::nullopt : file_->version();
        if (!version) return std::nullopt;
        return StoredIndex(cache.forStream(file_->stream()), path, *version);
    }

    CapturePtr loadStored(const std::filesystem::path& path) {
        const std::optional<StoredIndex> index = indexOf(path);
        if (!index) return nullptr;
        std::vector<KnownBinary> binaries;
        protocol::Bytes symbols;
        CapturePtr capture =
            index->load(file_, [&](Archive& archive) { archive(binaries, symbols); });
        if (!capture || std::ranges::any_of(binaries, [&](const KnownBinary& binary) {
                return binary.isOutdated(overviewOf(*capture).process);
            }))
            return nullptr;
        file_->addedSymbols() = std::move(symbols);
        file_->appendToDisk();
        return capture;
    }

    // `unsettled` gets the modules that a later reader of the file would look for again.
    CapturePtr readEvents(std::vector<protocol::ModuleDef>& unsettled,
                          const std::stop_token& stop) {
        Store store(file_);
        Naming naming(*file_, stop);
        if (hasListener()) showFirstPicture(store, naming, stop);
        const double done = foreign_ ? kImported : 0;
        FileIndexer indexer(*file_, store);
        while (const auto chunk = indexer.next(file_->size())) {
            naming.note(*chunk);
            showProgress(done +
                         (kIndexed - done) * static_cast<double>(chunk->offset) / file_->size());
        }
        naming.nameFrames(store);
        if (!foreign_) file_->appendToDisk();
        unsettled =
            file_->addedSymbols().empty() ? store.modulesWithProblems() : store.codeInUse().modules;
        return store.finish();
    }

    void showFirstPicture(Store& store, Naming& naming, const std::stop_token& stop) {
        const LastCheckpointReader ending(*file_, LastCheckpointReader::Ids::AsInWholeFile, stop);
        if (ending.skippedBytes() < std::max(kLeastSkippedBytes, file_->streamBytes() / 3 * 2))
            return;
        const auto show = [&] {
            if (CapturePtr picture = store.preview())
                publish([](SessionStatus&) {}, std::move(picture));
        };
        ending.follow(store, [&](const ScannedChunk& chunk) { naming.note(chunk); });
        show();
        if (naming.nameFrames(store)) show();
        store.startOver();
    }

    std::shared_ptr<CaptureFile> openOrImport(const StreamInFile& stream,
                                              const std::stop_token& stop) {
        if (!needsImport(stream.source->file)) return std::make_shared<CaptureFile>(stream);
        File capture = File::makeScratch();
        foreign_ = stream.source;
        importFile(foreign_->file, capture,
                   {stop, [this](double share) { showProgress(kImported * share); }});
        return std::make_shared<CaptureFile>(std::move(capture));
    }

    void showProgress(double progress) {
        if (progress < shownProgress_ + kProgressStep) return;
        shownProgress_ = progress;
        publish([&](SessionStatus& now) { now.progress = progress; });
    }

    // These two are the loader's alone until Loaded.
    std::shared_ptr<CaptureFile> file_;
    std::shared_ptr<const ListedFile> foreign_;  // of another format; `file_` is imported from it
    double shownProgress_ = 0;
    std::jthread loader_;
};

}  // namespace

std::unique_ptr<Session> Session::open(const std::filesystem::path& file, Listener listener) {
    const auto findMain = [file] {
        JobListing job = listJob(file);
        return std::move(*job.processes[job.main].stream);
    };
    return std::make_unique<FileSession>(findMain, std::move(listener));
}

std::unique_ptr<Session> Session::open(const StreamInFile& stream, Listener listener) {
    return std::make_unique<FileSession>([stream] { return stream; }, std::move(listener));
}

}  // namespace tidemark::server
