#pragma once

#include "viewer/state/document.hpp"
#include "viewer/state/lens.hpp"
#include "viewer/state/navigator.hpp"
#include "viewer/state/peers.hpp"
#include "viewer/state/selection.hpp"

namespace tidemark::viewer {

// What all the views of one capture share. The document has a capture, and outlives this.
struct Workspace {
    explicit Workspace(Document& shown) : document(shown), navigator(shown.live()), peers(shown) {
        const auto extend = [this] { navigator.setEnd(document.overview().end, document.live()); };
        QObject::connect(&document, &Document::captureChanged, &navigator, extend);
        extend();
    }

    Document& document;
    Navigator navigator;
    Selection selection;
    Lens lens;
    Peers peers;
};

}  // namespace tidemark::viewer
