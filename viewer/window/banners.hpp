// The strips under the header, which say how to take the figures below them.
#pragma once

#include <QWidget>

#include "viewer/state/workspace.hpp"

namespace tidemark::viewer {

class Label;

// Shown for as long as a filter is set.
QWidget* filterBanner(Workspace& workspace);

// The first of a capture's warnings, until the user closes it.
class WarningBanner : public QWidget {
public:
    explicit WarningBanner(const std::function<void()>& showAll);

    void setWarnings(const QStringList& warnings);

private:
    Label* text_;
    QWidget* more_;
    qsizetype count_ = 0;
    qsizetype dismissed_ = 0;
};

}  // namespace tidemark::viewer
