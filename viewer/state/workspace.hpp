// The state of one open capture, gathered so that a view takes it as one argument.
#pragma once

#include "viewer/state/document.hpp"
#include "viewer/state/lens.hpp"
#include "viewer/state/navigator.hpp"
#include "viewer/state/peers.hpp"
#include "viewer/state/relations.hpp"
#include "viewer/state/selection.hpp"

namespace tidemark::viewer {

// What all the views of one capture share. The document has a capture, and outlives this.
struct Workspace {
    explicit Workspace(Document& shown)
        : document(shown), navigator(shown.live()), peers(shown), relations(shown, selection) {
        const auto extend = [this] {
            navigator.setBegin(std::min(peers.extent().begin, document.overview().begin));
            navigator.setEnd(peers.extent().end, peers.live());
        };
        QObject::connect(&peers, &Peers::captureChanged, &navigator, extend);
        QObject::connect(&peers, &Peers::membersChanged, &navigator, extend);
        extend();
    }

    Document& document;
    Navigator navigator;
    Selection selection;
    Lens lens;
    Peers peers;
    Relations relations;
};

}  // namespace tidemark::viewer
