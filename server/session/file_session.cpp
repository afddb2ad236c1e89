#include <thread>

#include "server/error.hpp"
#include "server/import/import.hpp"
#include "server/session/capture_file.hpp"
#include "server/session/file_indexer.hpp"
#include "server/session/output_file.hpp"
#include "server/session/session_base.hpp"
#include "server/symbols/symbolizer.hpp"

namespace tidemark::server {
namespace {

using State = SessionStatus::State;

// How far the progress has come after each part of the work. The last is symbols.
constexpr double kImported = 0.7;
constexpr double kIndexed = 0.95;
constexpr double kProgressStep = 0.01;

class FileSession final : public SessionBase {
public:
    FileSession(const std::filesystem::path& path, Listener listener)
        : SessionBase(State::Loading, std::move(listener)),
          loader_([this, path](const std::stop_token& stop) { run(path, stop); }) {}

    void stop() override { loader_.request_stop(); }
    void reconnect() override {}

    void save(const std::filesystem::path& target, const std::stop_token& stop) override {
        if (status().state != State::Loaded) throw Error("there is no loaded capture to save");
        if (foreign_) checkIsNotInput(target, *foreign_);
        file_->saveAs(target, stop);
    }

private:
    void run(const std::filesystem::path& path, const std::stop_token& stop) {
        try {
            publish([](SessionStatus& now) { now = {.state = State::Loaded, .progress = 1}; },
                    load(path, stop));
        } catch (const Cancelled&) {
            publish([](SessionStatus& now) { now = {State::Cancelled}; });
        } catch (const std::exception& error) {
            publish([&](SessionStatus& now) { now = {State::Failed, error.what()}; });
        }
    }

    CapturePtr load(const std::filesystem::path& path, const std::stop_token& stop) {
        file_ = std::make_shared<CaptureFile>(openOrImport(path, stop));
        const double done = foreign_ ? kImported : 0;
        Store store(file_);
        Symbolizer symbolizer;
        FileIndexer indexer(file_->file(), store);
        while (const auto chunk = indexer.next(file_->size())) {
            if (stop.stop_requested()) throw Cancelled{};
            symbolizer.observe(chunk->bytes);
            showProgress(done +
                         (kIndexed - done) * static_cast<double>(chunk->offset) / file_->size());
        }
        const std::vector<protocol::Bytes> symbols = symbolizer.resolve(stop);
        if (stop.stop_requested()) throw Cancelled{};
        for (const protocol::Bytes& chunk : symbols) store.append(chunk, file_->add(chunk));
        if (!foreign_) file_->appendToDisk();
        return store.snapshot();
    }

    File openOrImport(const std::filesystem::path& path, const std::stop_token& stop) {
        File file = File::openToRead(path);
        if (!needsImport(file)) return file;
        File capture = File::makeScratch();
        importFile(foreign_.emplace(std::move(file)), capture,
                   {stop, [this](double share) { showProgress(kImported * share); }});
        return capture;
    }

    void showProgress(double progress) {
        if (progress < shownProgress_ + kProgressStep) return;
        shownProgress_ = progress;
        publish([&](SessionStatus& now) { now.progress = progress; });
    }

    // These two are the loader's alone until Loaded.
    std::shared_ptr<CaptureFile> file_;
    std::optional<File> foreign_;  // another format's file, which `file_` was imported from
    double shownProgress_ = 0;
    std::jthread loader_;
};

}  // namespace

std::unique_ptr<Session> Session::open(const std::filesystem::path& file, Listener listener) {
    return std::make_unique<FileSession>(file, std::move(listener));
}

}  // namespace tidemark::server
