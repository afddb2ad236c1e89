#include "viewer/window/progress_page.hpp"

#include <QProgressBar>
#include <QPushButton>

#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

// A session's progress rests about here while it finds the symbols.
constexpr int kPercentWhenRead = 94;

}  // namespace

QProgressBar* busyBar() {
    auto* bar = new QProgressBar;
    bar->setTextVisible(false);
    bar->setRange(0, 0);
    return bar;
}

ProgressPage::ProgressPage(const std::function<void()>& cancel)
    : title_(new Label({}, Type::Title)),
      detail_(new Label({}, Type::Body, Tone::Muted)),
      bar_(busyBar()) {
    auto* button = new QPushButton("Cancel");
    button->setShortcut(Qt::Key_Escape);
    connect(button, &QPushButton::clicked, this, cancel);

    QWidget* card = styledBox("card");
    card->setFixedWidth(460);
    QBoxLayout* layout = column(card, {24, 22, 24, 20}, 8);
    layout->addWidget(title_);
    layout->addWidget(detail_);
    layout->addSpacing(8);
    layout->addWidget(bar_);
    layout->addSpacing(10);
    layout->addWidget(button, 0, Qt::AlignRight);
    row(this)->addWidget(card, 0, Qt::AlignCenter);
}

void ProgressPage::describe(const Document& document) {
    const QString name = displayText(document.source().name());
    const int percent = qRound(100 * document.status().progress);
    if (document.source().app) {
        title_->setText("Connecting to " + name);
        detail_->setText(document.live() ? "Connected. Waiting for its first data."
                                         : "Waiting for the app to answer.");
    } else {
        title_->setText("Opening " + name);
        detail_->setText(percent < kPercentWhenRead ? QString("%1% read").arg(percent)
                                                    : "Naming stack frames");
    }
    bar_->setMaximum(document.source().app ? 0 : 100);
    bar_->setValue(percent);
}

}  // namespace tidemark::viewer
