#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

void Track::sync(const TrackRequest& request) {
    TrackRequest wanted = request;
    if (!inputs().pick) wanted.pickRevision = 0;
    if (!inputs().lens) wanted.lensRevision = 0;
    if (!inputs().peers) wanted.peersRevision = 0;
    if (asked_ == wanted) return;
    const bool sameQuestion = asked_ && asked_->viewRevision == wanted.viewRevision &&
                              asked_->pickRevision == wanted.pickRevision &&
                              asked_->lensRevision == wanted.lensRevision &&
                              asked_->view.columns == wanted.view.columns;
    asked_ = wanted;
    query(wanted, sameQuestion ? Urgency::Live : Urgency::User);
}

}  // namespace tidemark::viewer
