// The page that is shown while a file loads or an app is being reached.
#pragma once

#include <QWidget>
#include <functional>

#include "viewer/state/document.hpp"

class QProgressBar;

namespace tidemark::viewer {

class Label;

class ProgressPage : public QWidget {
public:
    explicit ProgressPage(const std::function<void()>& cancel);

    void describe(const Document& document);

private:
    Label* title_;
    Label* detail_;
    QProgressBar* bar_;
};

// With no figure to show, it runs to and fro.
QProgressBar* busyBar();

}  // namespace tidemark::viewer
