// The captures that are open together, such as the ranks of a job, on one wall clock.
#pragma once

#include "server/analysis/compare/job.hpp"
#include "viewer/state/open_job.hpp"

namespace tidemark::viewer {

class Peers : public QObject {
    Q_OBJECT

public:
    explicit Peers(Document& shown);

    // All that are open, with the shown one. Each has a capture, and outlives its time here. If
    // they are the open processes of a job, `openJob` is that job.
    void setDocuments(std::vector<Document*> documents, OpenJob* openJob = nullptr);
    OpenJob* openJob() const { return openJob_; }
    // Null unless they belong to a job that has several processes, open or not.
    JobFactsPtr facts() const { return openJob_ ? openJob_->facts() : nullptr; }
    Document& documentOf(const server::JobMember& member) const {
        return *documents_[member.given];
    }

    bool several() const { return job_.members.size() > 1; }
    // False if no two of them ran at the same time. Each then has the offset 0, so that two runs
    // lie over each other; their sum means nothing.
    bool together() const { return together_; }
    bool hasRanks() const;
    const server::Job& job() const { return job_; }
    // The member that is shown in detail. The timeline is in its time.
    const server::JobMember& shown() const;
    // A view of the timeline in the job's time.
    server::Viewport jobView(server::Viewport view) const;
    // In the timeline's time: the shown member, and those that ran with it.
    server::TimeRange extent() const;
    QString nameOf(const server::JobMember& member) const;
    // A place among the colours for curves. The small processes of a job have none.
    std::optional<std::size_t> colorOf(const server::JobMember& member) const;
    // In the job's list, if that has it.
    std::optional<std::size_t> placeOf(const server::JobMember& member) const;
    // The job's time at the timeline's time 0.
    server::Time origin() const { return shown().offset; }
    // Whether the shown capture grows, or any of its job.
    bool live() const;
    void requestShow(std::size_t given) { emit showRequested(documents_.at(given)); }

signals:
    void membersChanged();
    void captureChanged();  // of any member, the shown one too
    void factsChanged();
    // Sent by a view to have another member shown in detail.
    void showRequested(Document* document);

private:
    void takeNews();
    void takeOthersNews();
    void takeFacts();
    void align();

    Document& shown_;
    std::vector<Document*> documents_;
    server::Job job_;
    bool together_ = false;
    OpenJob* openJob_ = nullptr;
    bool hadFacts_ = false;
    QTimer othersNews_;
};

}  // namespace tidemark::viewer
