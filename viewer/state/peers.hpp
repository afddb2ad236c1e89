// The captures that are open together, such as the ranks of a job, on one wall clock.
#pragma once

#include "server/compare/job.hpp"
#include "viewer/state/document.hpp"

namespace tidemark::viewer {

class Peers : public QObject {
    Q_OBJECT

public:
    explicit Peers(Document& shown);

    // All that are open, with the shown one. Each has a capture, and outlives this or the next
    // call.
    void setDocuments(std::vector<Document*> documents);
    Document& documentOf(const server::JobMember& member) const {
        return *documents_[member.given];
    }

    bool several() const { return job_.members.size() > 1; }
    const server::Job& job() const { return job_; }
    // The member that is shown in detail. The timeline is in its time.
    const server::JobMember& shown() const;
    // A view of the timeline in the job's time.
    server::Viewport jobView(server::Viewport view) const;

signals:
    void membersChanged();
    void captureChanged();  // of any member, the shown one too
    // Sent by a view to have another member shown in detail.
    void showRequested(Document* document);

private:
    void align();

    Document& shown_;
    std::vector<Document*> documents_;
    server::Job job_;
};

}  // namespace tidemark::viewer
