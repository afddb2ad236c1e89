#include "viewer/state/open_job.hpp"

#include <QElapsedTimer>
#include <algorithm>
#include <map>
#include <mutex>

#include "server/analysis/compare/job_saving.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using namespace std::chrono_literals;

// How many processes are opened unasked, for each reason.
constexpr std::size_t kLargestOpened = 24;
constexpr std::size_t kLeakersOpened = 8;
constexpr std::size_t kPeakHoldersOpened = 16;
// Those that the user has picked or that have ended, and that stay open for no such reason.
constexpr std::size_t kOthersKeptOpen = 16;
constexpr std::size_t kOpenedAtOnce = 3;
constexpr std::size_t kMostConnections = 32;

constexpr auto kGathering = 20ms;
constexpr auto kAdvertPoll = 200ms;
// A running job is listed again after this, or after several times as long as that took.
constexpr auto kLeastListingRest = 1000ms;
constexpr int kListingRestPerWork = 8;

bool hasPicture(const Document& document) {
    return document.capture() && document.status().state != Document::State::Failed;
}

bool isStillRunning(const server::ListedProcess& process) {
    return process.row.state == protocol::JobProcess::State::Running;
}

}  // namespace

// Loads the captures that the list asks for, unless a document has them already. Any thread may use
// it.
class OpenJob::Captures {
public:
    void put(const Key& key, server::CapturePtr capture) {
        const std::scoped_lock lock(mutex_);
        known_[key].swap(capture);
    }

    void forget(const Key& key) {
        const std::scoped_lock lock(mutex_);
        known_.erase(key);
    }

    void cancelAll() { stop_.request_stop(); }

    server::CapturePtr load(const server::StreamInFile& stream) {
        if (stop_.stop_requested()) throw server::Cancelled{};
        if (const std::scoped_lock lock(mutex_); known_.contains(keyOf(stream)))
            return known_.at(keyOf(stream));
        const std::unique_ptr<server::Session> session = server::Session::open(stream);
        const std::stop_callback cancel(stop_.get_token(), [&] { session->stop(); });
        session->wait();
        const server::SessionStatus status = session->status();
        if (status.state == Document::State::Cancelled) throw server::Cancelled{};
        if (status.state != Document::State::Loaded) throw server::Error(status.message);
        return session->capture();
    }

private:
    std::mutex mutex_;
    std::map<Key, server::CapturePtr> known_;
    std::stop_source stop_;
};

struct OpenJob::Listing {
    JobFacts facts;             // with no list if it could not be made
    std::optional<Key> wanted;  // by its words
    QString fault;
    std::chrono::milliseconds cost{};
    bool isLast = false;  // the run had ended before it
};

OpenJob::OpenJob(Document& first, std::optional<RunWatch> run, Document::Opener open,
                 QString wanted)
    : first_(first),
      run_(std::move(run)),
      open_(std::move(open)),
      wantedWords_(std::move(wanted)),
      keepBytes_(spoolBudget()),
      captures_(std::make_shared<Captures>()),
      runner_(first) {
    members_.push_back({.document = &first});
    if (run_) members_.front() = {keyOf(run_->joined()), &first, nullptr, run_->joined().name};
    watch(members_.front());
    for (QTimer* timer : {&soon_, &rest_}) timer->setSingleShot(true);
    connect(&soon_, &QTimer::timeout, this, &OpenJob::advance);
    connect(&poll_, &QTimer::timeout, this, &OpenJob::advance);
    connect(&rest_, &QTimer::timeout, this, [this] {
        isRefreshDue_ = true;
        advance();
    });
    advance();
}

OpenJob::~OpenJob() {
    captures_->cancelAll();
    if (hasSeveral()) first_.abandonSave();
}

OpenJob::Key OpenJob::keyOf(const server::StreamInFile& stream) {
    return {std::filesystem::path(stream.source->file.name()).filename(), stream.id};
}

OpenJob::Key OpenJob::keyOf(const protocol::Advert& app) {
    if (app.output.empty()) return {std::to_string(app.startUnixNs), app.pid};
    return {std::filesystem::path(app.output).filename(), app.stream};
}

const OpenJob::Member* OpenJob::find(const Key& key) const {
    const auto found = std::ranges::find(members_, key, &Member::key);
    return found == members_.end() ? nullptr : &*found;
}

const OpenJob::Member* OpenJob::find(const Document& document) const {
    const auto found = std::ranges::find(members_, &document, &Member::document);
    return found == members_.end() ? nullptr : &*found;
}

QStringList OpenJob::faults() const {
    QStringList sentences{listingFault_, openingFault_};
    if (unjoined_ != 0) {
        sentences.append(QString("The viewer follows %1 of the %2 processes that are running. The "
                                 "others are listed, but not drawn.")
                             .arg(std::ranges::count_if(documents(), &Document::live))
                             .arg(std::ranges::count_if(documents(), &Document::live) + unjoined_));
    }
    sentences.removeAll(QString());
    return sentences;
}

bool OpenJob::settled() const {
    if (following_ || !facts_) return !facts_ || facts_->summary || !listingFault_.isEmpty();
    return !isRefreshDue_ && !isRefreshing_ && waiting_.empty() && countOpening() == 0;
}

std::vector<Document*> OpenJob::documents() const {
    std::vector<Document*> announced;
    for (const Member& member : members_)
        if (member.isAnnounced) announced.push_back(member.document);
    return announced;
}

std::optional<std::size_t> OpenJob::placeOf(const Document& document) const {
    const Member* member = find(document);
    return member ? member->place : std::nullopt;
}

std::optional<std::size_t> OpenJob::colorOf(const Document& document) const {
    const Member* member = find(document);
    return member ? member->color : std::nullopt;
}

void OpenJob::requestShow(const server::ProcessList& list, std::size_t place) {
    const server::ListedProcess& process = list[place];
    if (!process.stream)
        return emit showFailed(displayText(process.title()) + " has no recorded allocations");
    wanted_ = keyOf(*process.stream);
    if (following_ && isStillRunning(process))
        joined_.erase(*wanted_);
    else
        open(*process.stream);
    advance();
}

void OpenJob::setShown(const Document& document) {
    shown_ = &document;
    recolor();
}

void OpenJob::setSuppressions(server::Suppressions rules) {
    if (rules.empty() && rules_.empty()) return;
    rules_ = std::move(rules);
    isRefreshDue_ = true;
    advance();
}

void OpenJob::stop() {
    following_ = false;
    runHasEnded_ = true;
    poll_.stop();
    rest_.stop();
    for (const Member& member : members_)
        if (member.document->source().app) member.document->stop();
}

void OpenJob::reconnect() {
    runHasEnded_ = false;
    for (const Member& member : members_) member.document->reconnect();
    isRefreshDue_ = true;
    advance();
}

void OpenJob::setKeepBytes(std::uint64_t bytes) {
    keepBytes_ = bytes;
    first_.setKeepBytes(bytes);
    shareSpoolBudget(documents(), keepBytes_);
    emit factsChanged();
}

void OpenJob::save(const QString& file, std::function<void(const SaveOutcome&)> done) {
    std::vector<server::ReceivedProcess> received;
    for (const Member& member : members_) {
        if (member.isAnnounced && member.document->source().app)
            received.push_back({&member.document->session(), member.name, member.place});
    }
    first_.saveWith(
        [facts = facts_, received, path = file.toStdString()](const std::stop_token& stop) {
            server::saveJob(facts ? facts->list.get() : nullptr, received, path, stop);
        },
        std::move(done));
}

std::vector<std::unique_ptr<Document>> OpenJob::release() {
    std::vector<std::unique_ptr<Document>> kept;
    for (Member& member : members_) {
        const bool isKept = member.document == shown_ || member.document->source().app;
        if (member.owned && member.isAnnounced && isKept) kept.push_back(std::move(member.owned));
    }
    return kept;
}

void OpenJob::add(const Key& key, const Source& source, std::string name) {
    (source.app ? joined_ : tried_).insert(key);
    if (find(key)) return;
    auto document = std::make_unique<Document>(source, open_);
    Document* const added = document.get();
    watch(members_.emplace_back(Member{key, added, std::move(document), std::move(name)}));
}

void OpenJob::open(const server::StreamInFile& stream) {
    add(keyOf(stream),
        {.file = QString::fromStdString(stream.source->file.name()), .stream = stream});
}

// News that bears on the first picture is taken at once.
void OpenJob::watch(const Member& member) {
    connect(member.document, &Document::statusChanged, this, [this, document = member.document] {
        const Member& own = *find(*document);
        if (hasPicture(*document) && !document->loading())
            captures_->put(own.key, document->capture());
        // The last events of a run may arrive after its last listing.
        if (run_ && !following_ && document->source().app) isRefreshDue_ = true;
        if (!soon_.isActive() && (!own.isAnnounced || !document->live()))
            soon_.start(leader_ ? kGathering : 0ms);
    });
}

std::size_t OpenJob::countOpening() const {
    return std::ranges::count_if(members_, [](const Member& member) {
        return member.document->loading() || (!member.isAnnounced && member.owned);
    });
}

void OpenJob::advance() {
    const bool hasNew = takeInReady();
    if (first_.source().app && members_.front().isAnnounced) followRun();
    while (leader_ && !waiting_.empty() && countOpening() < kOpenedAtOnce) {
        open(waiting_.front());
        waiting_.pop_front();
    }
    if (hasNew) placeMembers();
    if (recolor() || hasNew) emit membersChanged();
    retireSurplus();

    if (const Member* member = wanted_ ? find(*wanted_) : nullptr; member && member->isAnnounced) {
        wanted_.reset();
        if (leader_) {
            emit showRequested(member->document);
        } else {
            leader_ = member->document;
            soon_.start(kGathering);
            emit progressed();
        }
    }
    // The figures take the captures of the documents, so they wait for those.
    const bool isFirstListing = !first_.source().app && !leader_ && !wanted_ && refusal_.isEmpty();
    const bool mayRefresh = members_.front().isAnnounced && waiting_.empty() &&
                            (countOpening() == 0 || (following_ && facts_ && leader_));
    if (isRefreshDue_ && !isRefreshing_ && (isFirstListing || mayRefresh)) refresh();
}

// Returns whether any document has got its first capture.
bool OpenJob::takeInReady() {
    bool hasNew = false;
    for (Member& member : members_)
        if (!member.isAnnounced && hasPicture(*member.document)) hasNew = member.isAnnounced = true;
    std::erase_if(members_, [this](const Member& member) {
        if (!member.owned || member.isAnnounced || member.document->status().busy()) return false;
        // An app that has ended meanwhile can still be opened from the file.
        const QString cause = displayText(member.document->status().message);
        if (!member.document->source().app)
            openingFault_ = "A process of this job could not be opened: " + cause + '.';
        if (member.key != wanted_) return true;
        wanted_ = leader_ ? std::nullopt : std::optional(members_.front().key);
        if (leader_) emit showFailed(cause);
        return true;
    });
    return hasNew;
}

void OpenJob::followRun() {
    if (run_ && !run_->isOf(first_.overview().process)) run_.reset();
    if (run_ && !runHasEnded_ && !std::exchange(following_, true)) poll_.start(kAdvertPoll);
    if (!following_) {
        if (!leader_ && !wanted_ && wantedWords_.isEmpty()) wanted_ = members_.front().key;
        return;
    }
    const bool hasRoom = members_.size() == 1 || shareSpoolBudget(documents(), keepBytes_);
    std::size_t connections = std::ranges::count_if(members_, [](const Member& member) {
        return member.document->source().app && member.document->status().busy();
    });
    std::size_t unjoined = 0;
    for (const protocol::Advert& app : run_->processes()) {
        const Key key = keyOf(app);
        if (find(key) || joined_.contains(key)) continue;
        if (key == wanted_ || (hasRoom && connections < kMostConnections)) {
            add(key, sourceOf(app), app.name);
            ++connections;
        } else {
            ++unjoined;
        }
    }
    if (std::exchange(unjoined_, unjoined) != unjoined) emit factsChanged();
    // A lone process does not wait for the list.
    if (!leader_ && members_.size() == 1 && wantedWords_.isEmpty()) wanted_ = members_.front().key;
}

// Only what a file has is given up, since that can be opened again.
void OpenJob::retireSurplus() {
    if (first_.saving()) return;
    std::vector<Member*> spare;
    Member* crowding = nullptr;  // the ended spools take more than their part of the disk
    std::uint64_t endedBytes = 0;
    for (Member& member : members_) {
        const Document& document = *member.document;
        const bool isInUse = &document == (shown_ ? shown_ : leader_) || member.key == wanted_ ||
                             document.status().busy() || document.status().reconnecting;
        if (!member.owned || !member.isAnnounced || !member.place || isInUse || document.unsaved())
            continue;
        endedBytes += document.status().spoolBytes;
        if (!crowding && keepBytes_ != 0 && endedBytes > keepBytes_ / 4) crowding = &member;
        if (!notable_.contains(member.key)) spare.push_back(&member);
    }
    if (!crowding && spare.size() <= kOthersKeptOpen) return;
    Member& oldest = crowding ? *crowding : *spare.front();
    tried_.erase(oldest.key);
    oldest.isAnnounced = false;
    emit membersChanged();
    captures_->forget(oldest.key);
    members_.erase(members_.begin() + (&oldest - members_.data()));
    soon_.start(kGathering);
}

// Returns whether any colour has changed.
bool OpenJob::recolor() {
    std::vector<Member*> order;
    for (Member& member : members_)
        if (member.isAnnounced) order.push_back(&member);
    std::ranges::stable_sort(order, std::greater{}, [this](const Member* member) {
        // One that has a colour keeps it, unless another is clearly larger.
        const std::uint64_t peak = member->document->overview().total.peakBytes;
        return std::pair(member->document == shown_, member->color ? peak + peak / 4 : peak);
    });
    for (std::size_t rank = kColored; rank < order.size(); ++rank) order[rank]->color.reset();
    order.resize(std::min(order.size(), kColored));
    bool hasChanged = false;
    for (Member* member : order) {
        for (std::size_t color = 0; !member->color; ++color) {
            if (std::ranges::count(order, color, &Member::color) != 0) continue;
            member->color = color;
            hasChanged = true;
        }
    }
    return hasChanged;
}

void OpenJob::refresh() {
    isRefreshDue_ = false;
    const bool lists = run_ || !leader_;
    if (!lists && !facts_) return;
    const std::string file = run_ ? run_->file() : first_.source().file.toStdString();
    if (lists && file.empty())
        return takeListing({.fault = "the list of a running app's processes is in its capture "
                                     "file, and it has none on this machine",
                            .isLast = !run_ || run_->hasEnded()});
    isRefreshing_ = true;
    const auto work = [file, known = lists ? nullptr : facts_, captures = captures_, rules = rules_,
                       words = leader_ ? "" : wantedWords_.toStdString(), sums = leader_ != nullptr,
                       isLast = run_ && run_->hasEnded()](const server::CapturePtr&,
                                                          const std::stop_token& stop) {
        const auto listAll = [&] {
            server::ProcessList list(
                file, server::ProcessList::Extent::WholeJob,
                [captures](const auto& stream) { return captures->load(stream); });
            if (list.size() > 1) list.completeRows();
            return list;
        };
        Listing listing{.isLast = isLast};
        JobFacts& facts = listing.facts;
        QElapsedTimer clock;
        clock.start();
        try {
            facts.list =
                known ? known->list : std::make_shared<const server::ProcessList>(listAll());
            facts.groups = server::groupProcesses(*facts.list);
            if (sums && facts.list->size() > 1)
                facts.summary = server::summariseJob(*facts.list, rules, stop);
            if (!words.empty()) {
                server::ProcessList named = listAll();
                named.narrowTo(words);
                listing.wanted = keyOf(named[named.main()].stream.value());
            }
        } catch (const std::exception& error) {
            listing.fault = displayText(std::string(error.what()));
        }
        listing.cost = std::chrono::milliseconds(clock.elapsed());
        return listing;
    };
    runner_.run(Urgency::Live, work, [this](Listing listing) { takeListing(std::move(listing)); });
}

void OpenJob::takeListing(Listing listing) {
    isRefreshing_ = false;
    std::shared_ptr<const server::ProcessList> list = listing.facts.list;
    // The next run may have put its own file there.
    const auto isOurs = [this](const server::ListedProcess& process) {
        const Member* member = process.stream ? find(keyOf(*process.stream)) : nullptr;
        return member && member->isAnnounced &&
               member->document->overview().process.startUnixNs == process.row.startUnixNs;
    };
    if (list && run_ && std::ranges::none_of(list->processes(), isOurs)) list.reset();
    if (list && !run_ && !leader_) {
        members_.front().key = keyOf((*list)[list->main()].stream.value());
        if (hasPicture(first_) && !first_.loading())
            captures_->put(members_.front().key, first_.capture());
    }
    if (following_ && (listing.isLast || (list && !list->isBeingWritten()))) {
        following_ = false;
        runHasEnded_ = true;
        unjoined_ = 0;
        poll_.stop();
    }
    if (following_) rest_.start(std::max(kLeastListingRest, listing.cost * kListingRestPerWork));
    if (!leader_ && !wantedWords_.isEmpty() && !listing.wanted) {
        refusal_ = listing.fault;
        return emit progressed();
    }

    if (list && list->size() > 1) {
        releaseInBackground(
            std::exchange(facts_, std::make_shared<const JobFacts>(std::move(listing.facts))));
        isRefreshDue_ |= !leader_;
        placeMembers();
        chooseNotable();
    }
    const bool matters = hasSeveral() || !first_.source().app;
    listingFault_ = listing.fault.isEmpty() || !matters
                        ? ""
                        : "The job as a whole could not be read: " + listing.fault + '.';
    if (!leader_) {
        wanted_ = listing.wanted.value_or(members_.front().key);
        if (facts_ && !run_ && !listing.wanted)
            wanted_ = keyOf((*list)[list->largestFirst().front()].stream.value());
        for (std::size_t place = 0; facts_ && place < facts_->list->size(); ++place) {
            const server::ListedProcess& process = (*facts_->list)[place];
            if (process.stream && keyOf(*process.stream) == wanted_ &&
                !(following_ && isStillRunning(process)))
                open(*process.stream);
        }
    }
    emit factsChanged();
    soon_.start(0ms);
}

void OpenJob::chooseNotable() {
    const server::ProcessList& list = *facts_->list;
    const std::vector<std::size_t> largest = list.largestFirst();
    notable_.clear();
    waiting_.clear();
    const auto choose = [&](std::size_t most,
                            const std::function<std::uint64_t(std::size_t)>& weight) {
        std::vector<std::size_t> order = largest;
        std::erase_if(order, [&](std::size_t place) { return weight(place) == 0; });
        std::ranges::stable_sort(order, std::greater{}, weight);
        order.resize(std::min(order.size(), most));
        for (const std::size_t place : order) {
            const server::StreamInFile& stream = list[place].stream.value();
            const Key key = keyOf(stream);
            if (notable_.insert(key).second && !find(key) && !tried_.contains(key) &&
                !(following_ && isStillRunning(list[place])))
                waiting_.push_back(stream);
        }
    };
    choose(kLargestOpened, [&](std::size_t place) { return list[place].size() + 1; });
    choose(kLeakersOpened, [&](std::size_t place) { return list[place].row.mostLeakedBytes; });
    if (const auto& summary = facts_->summary)
        choose(kPeakHoldersOpened, [&](std::size_t place) { return summary->peak.shares[place]; });
}

void OpenJob::placeMembers() {
    if (!facts_) return;
    std::map<Key, Member*> byKey;
    for (Member& member : members_) {
        byKey[member.key] = &member;
        member.place.reset();
    }
    const server::ProcessList& list = *facts_->list;
    for (std::size_t place = 0; place < list.size(); ++place) {
        const std::optional<server::StreamInFile>& stream = list[place].stream;
        if (const auto found = stream ? byKey.find(keyOf(*stream)) : byKey.end();
            found != byKey.end())
            found->second->place = place;
    }
}

}  // namespace tidemark::viewer
