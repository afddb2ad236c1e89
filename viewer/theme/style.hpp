#pragma once

class QStyle;

namespace tidemark::viewer {

// Fusion with Tidemark's icons, for the dialogs that Qt draws itself.
QStyle* makeStyle();

}  // namespace tidemark::viewer
