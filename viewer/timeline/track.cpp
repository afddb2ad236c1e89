#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

void Track::sync(const TrackRequest& request) {
    TrackRequest wanted = request;
    if (!inputs().pick) wanted.pickRevision = 0;
    if (!inputs().lens) wanted.lensRevision = 0;
    if (!inputs().peers) wanted.peersRevision = 0;
    if (asked_ == wanted) return;
    const std::optional<TrackRequest> before = std::exchange(asked_, wanted);
    if (!before || before->pickRevision != wanted.pickRevision ||
        before->lensRevision != wanted.lensRevision) {
        query(wanted, Urgency::User);
    } else if (before->viewRevision != wanted.viewRevision ||
               before->view.columns != wanted.view.columns) {
        query(wanted, Urgency::Move);
    } else {
        query(wanted, Urgency::Live);
    }
}

}  // namespace tidemark::viewer
