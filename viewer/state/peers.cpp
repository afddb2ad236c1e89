#include "viewer/state/peers.hpp"

#include <algorithm>

#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

namespace {

// Dozens of live processes would each have the job's graph drawn at every frame.
constexpr std::chrono::milliseconds kJobNewsRest{100};

server::TimeRange lifeOf(const server::JobMember& member) {
    return {member.offset, member.offset + server::overviewOf(*member.capture).end};
}

bool ranTogether(const server::JobMember& a, const server::JobMember& b) {
    return &a != &b && lifeOf(a).begin <= lifeOf(b).end && lifeOf(b).begin <= lifeOf(a).end;
}

}  // namespace

// It hears of the shown capture's news before any view does.
Peers::Peers(Document& shown) : shown_(shown) {
    connect(&shown, &Document::captureChanged, this, &Peers::takeNews);
    othersNews_.setSingleShot(true);
    connect(&othersNews_, &QTimer::timeout, this, &Peers::takeNews);
    setDocuments({&shown});
}

void Peers::setDocuments(std::vector<Document*> documents, OpenJob* openJob) {
    documents_ = std::move(documents);
    for (Document* document : documents_) {
        if (document == &shown_) continue;
        connect(document, &Document::captureChanged, this, &Peers::takeOthersNews,
                Qt::UniqueConnection);
    }
    openJob_ = openJob;
    if (openJob) {
        openJob->setShown(shown_);
        connect(openJob, &OpenJob::factsChanged, this, &Peers::takeFacts, Qt::UniqueConnection);
    }
    hadFacts_ = facts() != nullptr;
    align();
    emit membersChanged();
    emit factsChanged();
}

void Peers::takeOthersNews() {
    if (!openJob_)
        takeNews();
    else if (!othersNews_.isActive())
        othersNews_.start(kJobNewsRest);
}

void Peers::takeFacts() {
    align();
    if (facts() && !std::exchange(hadFacts_, true)) emit membersChanged();
    if (facts()) emit captureChanged();
    emit factsChanged();
}

void Peers::takeNews() {
    align();
    emit captureChanged();
}

const server::JobMember& Peers::shown() const {
    return *std::ranges::find_if(job_.members, [this](const server::JobMember& member) {
        return &documentOf(member) == &shown_;
    });
}

server::Viewport Peers::jobView(server::Viewport view) const {
    const server::Time offset = shown().offset;
    view.range = {view.range.begin + offset, view.range.end + offset};
    return view;
}

server::TimeRange Peers::extent() const {
    const server::JobMember& own = shown();
    if (facts()) return {-own.offset, job_.end - own.offset};
    server::TimeRange all = lifeOf(own);
    for (const server::JobMember& member : job_.members) {
        if (!ranTogether(own, member)) continue;
        all = {std::min(all.begin, lifeOf(member).begin), std::max(all.end, lifeOf(member).end)};
    }
    return {all.begin - own.offset, all.end - own.offset};
}

// Separate runs of one program are best told apart by their files.
QString Peers::nameOf(const server::JobMember& member) const {
    if (const auto place = placeOf(member)) return displayText((*facts()->list)[*place].title());
    const Source& source = documentOf(member).source();
    return together_ || source.app ? displayText(member.name) : displayText(source.name());
}

std::optional<std::size_t> Peers::colorOf(const server::JobMember& member) const {
    if (facts()) return openJob_->colorOf(documentOf(member));
    return &member - job_.members.data();
}

std::optional<std::size_t> Peers::placeOf(const server::JobMember& member) const {
    return facts() ? openJob_->placeOf(documentOf(member)) : std::nullopt;
}

bool Peers::hasRanks() const {
    return std::ranges::any_of(documents_, [](const Document* document) {
        return document->overview().process.rank != protocol::kNoRank;
    });
}

bool Peers::live() const {
    return shown_.live() || (openJob_ && std::ranges::any_of(documents_, &Document::live));
}

void Peers::align() {
    std::vector<server::CapturePtr> captures;
    captures.reserve(documents_.size());
    for (const Document* document : documents_) captures.push_back(document->capture());
    job_ = server::alignCaptures(captures);
    if (const JobFactsPtr known = facts()) {
        // The job's time 0 is the start of its first process, which need not be open.
        const server::ProcessList& list = *known->list;
        job_.startUnixNs = list.startUnixNs();
        job_.end = list.end();
        job_.caveats.clear();  // the job has its own warnings
        for (server::JobMember& member : job_.members) {
            if (const auto place = placeOf(member)) {
                member.offset = list.offsetOf(*place);
            } else {
                const std::int64_t start = server::overviewOf(*member.capture).process.startUnixNs;
                member.offset = std::max(start, job_.startUnixNs) - job_.startUnixNs;
                member.offset -= member.offset % protocol::kBlockTimeStep;
            }
            job_.end = std::max(job_.end, lifeOf(member).end);
        }
        together_ = true;
        return;
    }
    together_ = std::ranges::any_of(job_.members, [this](const auto& one) {
        return std::ranges::any_of(job_.members,
                                   [&](const auto& other) { return ranTogether(one, other); });
    });
    if (together_) return;
    for (server::JobMember& member : job_.members) member.offset = 0;
}

}  // namespace tidemark::viewer
