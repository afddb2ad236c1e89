// One session as the UI thread sees it: its status and capture change only between events.
#pragma once

#include <QObject>
#include <QTimer>
#include <atomic>
#include <span>
#include <thread>

#include "server/base/output_file.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/abandoned.hpp"
#include "server/source/session/job_listing.hpp"
#include "server/source/session/session.hpp"
#include "viewer/state/attachment.hpp"

namespace tidemark::viewer {

// Where a capture comes from.
struct Source {
    QString file;
    std::optional<protocol::Endpoint> app;
    std::optional<std::string> token;
    // If `file` was left by a viewer that crashed.
    std::optional<server::AbandonedCapture> recovered;
    std::optional<server::StreamInFile> stream;  // one process of `file`, in place of its first
    QString process;  // the pid or the name of the process of its job that is shown at first

    QString name() const;
    // Whether `path` leads to its file, under whatever name.
    bool isFile(const QString& path) const;
};

// The files that give their mode to what is made from these sources. There are none if one is a
// running app, whose capture is for its owner alone.
server::Paths filesOf(const std::vector<Source>& sources);

std::unique_ptr<server::Session> openSession(const Source& source,
                                             const server::Session::Listener& listener);

struct SaveOutcome {
    bool saved = false;
    QString error;  // empty if it was saved or cancelled
};

class Document : public QObject {
    Q_OBJECT

public:
    using State = server::SessionStatus::State;

    using Opener = std::function<std::unique_ptr<server::Session>(
        const Source&, const server::Session::Listener&)>;

    explicit Document(Source source, const Opener& open = openSession);
    ~Document() override;

    const Source& source() const { return source_; }
    const server::SessionStatus& status() const { return status_; }
    bool live() const { return status_.state == State::Live; }
    // A large file shows its totals and coarse curves while its detail is still being read.
    bool loading() const { return status_.state == State::Loading; }
    bool reconnecting() const { return status_.reconnecting || status_.state == State::Connecting; }
    bool unsaved() const { return onlyRecovered_ || session_->status().unsaved; }
    // Removes what a crash left, once the user has saved it or does not want it.
    void discardRecovered() const;
    const server::CapturePtr& capture() const { return capture_; }
    // Needs a capture.
    const server::Overview& overview() const { return server::overviewOf(*capture_); }
    // The gap that stands for what is still loading, or null; and all the others.
    const server::Gap* unread() const;
    std::span<const server::Gap> gaps() const;
    // Rises with each new capture.
    std::uint64_t revision() const { return revision_; }

    server::Session& session() const { return *session_; }
    // The command that records the app, which leaves it when this stops or ends.
    void adopt(std::unique_ptr<Attachment> attachment) { attachment_ = std::move(attachment); }
    bool attached() const { return attachment_ != nullptr; }
    void stop();
    void reconnect() { session_->reconnect(); }
    void requestScan() { session_->requestScan(); }
    // What a live capture may take on disk, or 0 for no limit.
    std::uint64_t keepBytes() const { return keepBytes_; }
    void setKeepBytes(std::uint64_t bytes);

    void save(const QString& file, std::function<void(const SaveOutcome&)> done);
    // `write` runs off the UI thread, and may throw.
    void saveWith(std::function<void(const std::stop_token&)> write,
                  std::function<void(const SaveOutcome&)> done);
    void cancelSave() { saver_.request_stop(); }
    // Also waits until the save has let go of all that it uses.
    void abandonSave() { saver_ = {}; }
    bool saving() const { return saving_; }

    // Why the last query that failed did so.
    const QString& queryFault() const { return queryFault_; }
    void setQueryFault(const QString& message);
    // False while an answer is due, other than the next update of a live capture.
    bool settled() const { return answersDue_ == 0; }
    void countAnswersDue(int change) { answersDue_ += change; }

signals:
    void captureChanged();
    void statusChanged();

private:
    void takeNews();

    Source source_;
    std::uint64_t keepBytes_;
    server::SessionStatus status_;
    server::CapturePtr capture_;
    std::uint64_t revision_ = 0;
    QString queryFault_;
    int answersDue_ = 0;
    bool saving_ = false;
    bool onlyRecovered_ = source_.recovered.has_value();
    std::atomic<bool> hasNews_ = false;
    QTimer rest_;
    std::unique_ptr<Attachment> attachment_;
    std::unique_ptr<server::Session> session_;
    std::jthread saver_;
};

}  // namespace tidemark::viewer
