#include "viewer/state/document.hpp"

#include "viewer/state/settings.hpp"
#include "viewer/state/threads.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::chrono::milliseconds kFrame{16};

}  // namespace

QString Source::name() const {
    if (recovered) return "Recovered capture";
    return app ? QString::fromStdString(protocol::toString(*app)) : file.section('/', -1);
}

bool Source::isFile(const QString& path) const {
    std::error_code missing;
    return std::filesystem::equivalent(file.toStdString(), path.toStdString(), missing);
}

server::Paths filesOf(const std::vector<Source>& sources) {
    server::Paths files;
    for (const Source& source : sources) {
        if (source.app) return {};
        files.emplace_back(source.file.toStdString());
    }
    return files;
}

std::unique_ptr<server::Session> openSession(const Source& source,
                                             const server::Session::Listener& listener) {
    if (source.stream) return server::Session::open(*source.stream, listener);
    return source.app ? server::Session::connect(*source.app, source.token, listener, spoolBudget())
                      : server::Session::open(source.file.toStdString(), listener);
}

Document::Document(Source source, const Opener& open)
    : source_(std::move(source)), keepBytes_(spoolBudget()) {
    rest_.setSingleShot(true);
    rest_.setTimerType(Qt::PreciseTimer);
    connect(&rest_, &QTimer::timeout, this, &Document::takeNews);

    const auto listener = [this] {
        if (!hasNews_.exchange(true)) runOnUiThread(*this, [this] { takeNews(); });
    };
    session_ = open(source_, listener);
    status_.state = source_.app ? State::Connecting : State::Loading;
    listener();
}

Document::~Document() = default;

// News after a quiet spell is taken at once; a stream of it, once a frame.
void Document::takeNews() {
    if (rest_.isActive() || !hasNews_.exchange(false)) return;
    rest_.start(kFrame);

    // In this order, a final status never comes with an earlier capture.
    const State before = status_.state;
    status_ = session_->status();
    status_.unsaved |= onlyRecovered_;
    server::CapturePtr latest = session_->capture();
    if (latest && (latest != capture_ || status_.state != before)) {
        capture_ = std::move(latest);
        ++revision_;
        emit captureChanged();
    }
    emit statusChanged();
}

const server::Gap* Document::unread() const {
    return loading() && overview().loading ? &overview().gaps.front() : nullptr;
}

std::span<const server::Gap> Document::gaps() const {
    if (overview().isOneInstant()) return {};
    return std::span(overview().gaps).subspan(unread() ? 1 : 0);
}

// The command's last scan is still to come, and its end closes the connection.
void Document::stop() {
    if (!attachment_ || !attachment_->leave()) session_->stop();
}

void Document::setKeepBytes(std::uint64_t bytes) {
    keepBytes_ = bytes;
    session_->setKeepBytes(bytes);
    emit statusChanged();
}

void Document::discardRecovered() const {
    if (source_.recovered) server::discard(*source_.recovered);
}

void Document::save(const QString& file, std::function<void(const SaveOutcome&)> done) {
    saveWith([this, path = file.toStdString()](const auto& stop) { session_->save(path, stop); },
             std::move(done));
}

void Document::saveWith(std::function<void(const std::stop_token&)> write,
                        std::function<void(const SaveOutcome&)> done) {
    saving_ = true;
    saver_ = std::jthread(
        [this, write = std::move(write), done = std::move(done)](const std::stop_token& stop) {
            SaveOutcome outcome;
            try {
                write(stop);
                outcome.saved = true;
            } catch (const server::Cancelled&) {
                outcome.saved = false;
            } catch (const std::exception& error) {
                outcome.error = QString::fromUtf8(error.what());
            }
            const auto finish = [this, done, outcome] {
                saving_ = false;
                if (outcome.saved && std::exchange(onlyRecovered_, false)) discardRecovered();
                status_.unsaved = unsaved();
                emit statusChanged();
                done(outcome);
            };
            runOnUiThread(*this, finish);
        });
}

void Document::setQueryFault(const QString& message) {
    if (std::exchange(queryFault_, message) != message) emit statusChanged();
}

}  // namespace tidemark::viewer
