// The captures that are open together, such as the ranks of a job, on one wall clock.
#pragma once

#include "server/analysis/compare/job.hpp"
#include "viewer/state/document.hpp"

namespace tidemark::viewer {

class Peers : public QObject {
    Q_OBJECT

public:
    explicit Peers(Document& shown);

    // All that are open, with the shown one. Each has a capture, and outlives this.
    void setDocuments(std::vector<Document*> documents);
    Document& documentOf(const server::JobMember& member) const {
        return *documents_[member.given];
    }

    bool several() const { return job_.members.size() > 1; }
    // False if no two of them ran at the same time. Each then has the offset 0, so that two runs
    // lie over each other; their sum means nothing.
    bool together() const { return together_; }
    const server::Job& job() const { return job_; }
    // The member that is shown in detail. The timeline is in its time.
    const server::JobMember& shown() const;
    // A view of the timeline in the job's time.
    server::Viewport jobView(server::Viewport view) const;
    // In the timeline's time: the shown member, and those that ran with it.
    server::TimeRange extent() const;
    QString nameOf(const server::JobMember& member) const;
    void requestShow(std::size_t given) { emit showRequested(documents_.at(given)); }

signals:
    void membersChanged();
    void captureChanged();  // of any member, the shown one too
    // Sent by a view to have another member shown in detail.
    void showRequested(Document* document);

private:
    void takeNews();
    void align();

    Document& shown_;
    std::vector<Document*> documents_;
    server::Job job_;
    bool together_ = false;
};

}  // namespace tidemark::viewer
