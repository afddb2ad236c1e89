#include "viewer/tabs/tab.hpp"

#include <QMenu>
#include <array>

#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::chrono::milliseconds kLeastTabRest{50};
constexpr std::chrono::seconds kLongestTabRest{60};
// An answer that comes sooner needs no notice.
constexpr std::chrono::milliseconds kSlowAnswer{250};
constexpr std::array kGroupingLabels{
    "By stack and label", "By stack", "By label", "By owner", "By zone", "By thread", "By pool"};

void fillGroupingMenu(QMenu& menu, Lens& lens) {
    for (int index = 0; const char* label : kGroupingLabels) {
        const auto grouping = static_cast<server::Grouping>(index++);
        addChoice(menu, label, grouping == lens.grouping(), [&lens, grouping] {
            lens.setGrouping(grouping);
            lens.setStacked(grouping != server::Grouping::StackAndLabel);
        });
    }
    menu.addSeparator();
    addChoice(menu, "Stack the memory graph by this", lens.stacking().has_value(),
              [&lens] { lens.setStacked(!lens.stacking()); });
}

}  // namespace

Tab::Tab(Workspace& shared)
    : workspace(shared), runner(shared.document, kLeastTabRest, kLongestTabRest) {
    column(this);
    slow_.setSingleShot(true);
    connect(&slow_, &QTimer::timeout, this, [this] {
        summary_->setText("Working…");
        if (table()) table()->setPlaceholder("Working…");
    });
    runner.onFailed = [this](const QString& cause) { showFailure(cause); };
    connect(&workspace.document, &Document::captureChanged, this,
            [this] { refresh(Urgency::Live); });
    connect(&workspace.lens, &Lens::filterChanged, this, [this] { refresh(Urgency::User); });
}

void Tab::addCaptionRow(const QString& purpose, const std::function<void(QMenu&)>& fill) {
    auto* box = new QWidget;
    box->setFixedHeight(32);
    captionRow_ = row(box, {fill ? 10 : 16, 6, 10, 0}, 8);
    if (fill) {
        captionRow_->addWidget(titleMenu_ = new MenuButton(purpose, Type::Strong, fill));
    } else {
        captionRow_->addWidget(title_ = new Label({}, Type::Strong));
    }
    captionRow_->addWidget(summary_ = new Label({}, Type::Small, Tone::Muted));
    captionRow_->addLayout(afterSummary_ = row(nullptr, {}, 6));
    captionRow_->addStretch();
    layout()->addWidget(box);
    note_ = paragraph({}, Type::Small, Tone::Muted);
    caveat_ = paragraph({}, Type::Small, Tone::Warning);
    for (Label* remark : {note_, caveat_}) {
        remark->setContentsMargins(16, 2, 16, 4);
        remark->hide();
        layout()->addWidget(remark);
    }
}

void Tab::addBeforeSummary(QWidget* control) {
    captionRow_->insertWidget(captionRow_->indexOf(summary_), control);
}

void Tab::addAfterSummary(QWidget* control) { afterSummary_->addWidget(control); }

void Tab::addAtEnd(QWidget* control) { captionRow_->addWidget(control); }

void Tab::addGroupingButton() {
    addAtEnd(grouping_ = new MenuButton("Group the blocks (G)", Type::Small, [this](QMenu& menu) {
                 fillGroupingMenu(menu, workspace.lens);
             }));
    const auto follow = [this] {
        grouping_->setLabel(
            kGroupingLabels.at(static_cast<std::size_t>(workspace.lens.grouping())));
    };
    connect(&workspace.lens, &Lens::groupingChanged, this, follow);
    follow();
}

void Tab::addBody(QWidget* body) { static_cast<QBoxLayout*>(layout())->addWidget(body, 1); }

void Tab::showCaption(Caption caption) {
    slow_.stop();
    caption_ = std::move(caption);
    if (title_) title_->setText(caption_.title);
    if (titleMenu_) titleMenu_->setLabel(caption_.title);
    summary_->setText(caption_.summary);
    note_->showText(caption_.note);
    caveat_->showText(caption_.caveat);
    if (table()) table()->setPlaceholder(caption_.whenEmpty);
}

void Tab::showFailure(const QString& cause) {
    showCaption(
        {caption_.title, "Out of date", {}, "This could not be worked out: " + displayText(cause)});
}

void Tab::refresh(Urgency urgency) {
    if (!isVisible()) return;
    if (urgency == Urgency::User && summary_) slow_.start(kSlowAnswer);
    query(urgency);
}

void Tab::showEvent(QShowEvent*) { refresh(Urgency::User); }

void Tab::hideEvent(QHideEvent*) { runner.cancel(); }

void TableTab::ask(Urgency urgency, const Finder& find) {
    if (urgency == Urgency::User) list->setOutdated();
    runner.run(urgency, find,
               [this, urgency](TableAnswer answer) { present(std::move(answer), urgency); });
}

void TableTab::present(TableAnswer answer, Urgency urgency) {
    showCaption(std::move(answer.caption));
    list->setRows(std::move(answer.rows), urgency);
}

}  // namespace tidemark::viewer
