#include "viewer/state/peers.hpp"

#include <algorithm>

namespace tidemark::viewer {

Peers::Peers(Document& shown) : shown_(shown) { setDocuments({&shown}); }

void Peers::setDocuments(std::vector<Document*> documents) {
    for (Document* document : documents_) document->disconnect(this);
    documents_ = std::move(documents);
    for (Document* document : documents_) {
        connect(document, &Document::captureChanged, this, [this] {
            align();
            emit captureChanged();
        });
    }
    align();
    emit membersChanged();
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

void Peers::align() {
    std::vector<server::CapturePtr> captures;
    captures.reserve(documents_.size());
    for (const Document* document : documents_) captures.push_back(document->capture());
    job_ = server::alignCaptures(captures);
}

}  // namespace tidemark::viewer
