#include "viewer/state/peers.hpp"

#include <algorithm>

#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

namespace {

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
    setDocuments({&shown});
}

void Peers::setDocuments(std::vector<Document*> documents) {
    documents_ = std::move(documents);
    for (Document* document : documents_)
        connect(document, &Document::captureChanged, this, &Peers::takeNews, Qt::UniqueConnection);
    align();
    emit membersChanged();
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
    server::TimeRange all = lifeOf(own);
    for (const server::JobMember& member : job_.members) {
        if (!ranTogether(own, member)) continue;
        all = {std::min(all.begin, lifeOf(member).begin), std::max(all.end, lifeOf(member).end)};
    }
    return {all.begin - own.offset, all.end - own.offset};
}

// Separate runs of one program are best told apart by their files.
QString Peers::nameOf(const server::JobMember& member) const {
    const Source& source = documentOf(member).source();
    return together_ || source.app ? displayText(member.name) : displayText(source.name());
}

void Peers::align() {
    std::vector<server::CapturePtr> captures;
    captures.reserve(documents_.size());
    for (const Document* document : documents_) captures.push_back(document->capture());
    job_ = server::alignCaptures(captures);
    together_ = std::ranges::any_of(job_.members, [this](const auto& one) {
        return std::ranges::any_of(job_.members,
                                   [&](const auto& other) { return ranTogether(one, other); });
    });
    if (together_) return;
    for (server::JobMember& member : job_.members) member.offset = 0;
}

}  // namespace tidemark::viewer
