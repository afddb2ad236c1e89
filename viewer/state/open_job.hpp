// The job that a file or a running app belongs to. It lists all the job's processes, and keeps a
// document for the few that matter most and for those that the user picks.
//
// The list always comes from the job's file. For a running job it is read again and again, and the
// processes that are running are joined as apps, so that their figures are up to date.
#pragma once

#include <deque>
#include <set>

#include "server/output/report/job_summary.hpp"
#include "viewer/state/query_runner.hpp"
#include "viewer/state/run_watch.hpp"

namespace tidemark::viewer {

// All that is known of a job of several processes at one time. Any thread may read it.
struct JobFacts {
    std::shared_ptr<const server::ProcessList> list;
    std::vector<server::ProcessGroup> groups;
    std::optional<server::JobSummary> summary;  // it takes longer than the list
};

using JobFactsPtr = std::shared_ptr<const JobFacts>;

class OpenJob : public QObject {
    Q_OBJECT

public:
    // As many as there are colours for curves.
    static constexpr std::size_t kColored = 8;

    // `first` is of the file or the app that the user named, and outlives this. `wanted` is the pid
    // or the name of the process to show, or empty.
    OpenJob(Document& first, std::optional<RunWatch> run, Document::Opener open, QString wanted);
    ~OpenJob() override;

    // Null until it is known which document to show at first.
    Document* leader() const { return leader_; }
    // Why there will be no leader, such as that the job lacks the wanted process.
    const QString& refusal() const { return refusal_; }
    // Null for a single process, and for a running job whose file cannot be read.
    const JobFactsPtr& facts() const { return facts_; }
    // Sentences on what could not be listed, opened or joined.
    QStringList faults() const;
    // False while documents or figures are due, other than the next update of a running job.
    bool settled() const;

    // Those that have a capture.
    std::vector<Document*> documents() const;
    std::optional<std::size_t> placeOf(const Document& document) const;
    // The largest and the shown one each have a different number below kColored, and keep it.
    std::optional<std::size_t> colorOf(const Document& document) const;
    // Opens that process of `list` if need be, and then sends showRequested().
    void requestShow(const server::ProcessList& list, std::size_t place);
    void setShown(const Document& document);
    void setSuppressions(server::Suppressions rules);

    // Whether it joins the new processes of a run.
    bool following() const { return following_; }
    void stop();
    void reconnect();
    // What all its live captures may take on disk together, or 0 for no limit.
    std::uint64_t keepBytes() const { return keepBytes_; }
    void setKeepBytes(std::uint64_t bytes);

    // Whether save() has more to write than the first document alone.
    bool hasSeveral() const { return facts_ || documents().size() > 1; }
    // The first document does the work, and can cancel it.
    void save(const QString& file, std::function<void(const SaveOutcome&)> done);
    Document& first() const { return first_; }
    // Gives up the shown document and those of apps, for when this is about to end.
    std::vector<std::unique_ptr<Document>> release();

signals:
    void progressed();  // towards a leader or a refusal
    void membersChanged();
    void factsChanged();
    void showRequested(Document* document);
    void showFailed(const QString& cause);

private:
    // The name of a file, and a stream in it. The files of one job lie in one folder.
    using Key = std::pair<std::string, protocol::StreamId>;
    class Captures;
    struct Listing;

    struct Member {
        Key key;
        Document* document = nullptr;
        std::unique_ptr<Document> owned;  // all but the first
        std::string name;
        bool isAnnounced = false;
        std::optional<std::size_t> place;
        std::optional<std::size_t> color;
    };

    static Key keyOf(const server::StreamInFile& stream);
    static Key keyOf(const protocol::Advert& app);
    const Member* find(const Key& key) const;
    const Member* find(const Document& document) const;
    void add(const Key& key, const Source& source, std::string name = {});
    void open(const server::StreamInFile& stream);
    void watch(const Member& member);
    std::size_t countOpening() const;

    void advance();
    bool takeInReady();
    void followRun();
    void retireSurplus();
    bool recolor();
    void refresh();
    void takeListing(Listing listing);
    void chooseNotable();
    void placeMembers();

    Document& first_;
    std::optional<RunWatch> run_;
    Document::Opener open_;
    QString wantedWords_;
    server::Suppressions rules_;
    std::uint64_t keepBytes_;
    std::shared_ptr<Captures> captures_;

    std::vector<Member> members_;
    Document* leader_ = nullptr;
    const Document* shown_ = nullptr;
    std::optional<Key> wanted_;  // it is shown as soon as it has a capture
    std::set<Key> notable_;      // these stay open
    std::set<Key> tried_;        // each is opened unasked only once
    std::set<Key> joined_;       // and joined only once
    std::deque<server::StreamInFile> waiting_;
    JobFactsPtr facts_;
    QString refusal_;
    QString listingFault_;
    QString openingFault_;
    std::size_t unjoined_ = 0;

    bool following_ = false;
    bool runHasEnded_ = false;
    bool isRefreshDue_ = true;
    bool isRefreshing_ = false;
    QTimer soon_;
    QTimer poll_;
    QTimer rest_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
