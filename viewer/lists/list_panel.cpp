#include "viewer/lists/list_panel.hpp"

#include <QLineEdit>
#include <QTabBar>

#include "viewer/theme/icons.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::chrono::milliseconds kListRest{50};
constexpr int kLabelColumn = 1;

}  // namespace

ListPanel::ListPanel(Workspace& workspace)
    : workspace_(workspace), runner_(workspace.document, kListRest) {
    setStyleName(*this, "panel");
    caveat_ = paragraph({}, Type::Small, Tone::Warning);
    caveat_->setContentsMargins(16, 0, 16, 6);
    caveat_->hide();
    QBoxLayout* layout = column(this);
    layout->addWidget(buildTabRow());
    layout->addLayout(buildCaptionRow());
    layout->addWidget(caveat_);
    for (const auto make : {holderList, busiestList, zoneList, anomalyList}) addTab(make());

    connect(tabBar_, &QTabBar::currentChanged, this, [this](int index) { switchTo(index); });
    connect(search_, &QLineEdit::textChanged, this, [this] { query(Urgency::User); });
    connect(search_, &QLineEdit::returnPressed, this, [this] {
        table().setFocus();
        table().step(0);
    });
    connect(&workspace.document, &Document::captureChanged, this, [this] { query(Urgency::Live); });
    connect(&workspace.selection, &Selection::pickChanged, this, [this] { followPick(true); });
    connect(&workspace.selection, &Selection::questionChanged, this, [this] {
        showTab(0);
        query(Urgency::User);
    });
    switchTo(0);
}

QWidget* ListPanel::buildTabRow() {
    tabBar_ = new QTabBar;
    tabBar_->setDrawBase(false);
    tabBar_->setExpanding(false);
    tabBar_->setUsesScrollButtons(false);
    search_ = new QLineEdit;
    search_->setObjectName("search");
    search_->setFont(fontOf(Type::Small));
    search_->setPlaceholderText("Function, file, label or pool");
    search_->setAccessibleName("Search");
    search_->addAction(iconOf(Icon::Search, &Colors::faint), QLineEdit::LeadingPosition);
    search_->setFixedWidth(240);

    QWidget* box = styledBox("tabs");
    QBoxLayout* layout = row(box, {16, 0, 10, 0});
    layout->addWidget(tabBar_);
    layout->addStretch();
    layout->addWidget(search_);
    return box;
}

QBoxLayout* ListPanel::buildCaptionRow() {
    title_ = new Label({}, Type::Strong);
    title_->setFixedHeight(26);
    summary_ = new Label({}, Type::Small, Tone::Muted);
    reset_ = toolButton("chip");
    reset_->setText("Clear");
    reset_->setFont(fontOf(Type::Caption));
    reset_->setToolTip("List all live blocks again (Esc)");
    connect(reset_, &QToolButton::clicked, this, [this] { workspace_.selection.ask({}); });

    QBoxLayout* layout = row(nullptr, {16, 6, 10, 0}, 10);
    layout->addWidget(title_);
    layout->addWidget(reset_);
    layout->addWidget(summary_);
    layout->addStretch();
    layout->addWidget(buildGroupings());
    return layout;
}

QWidget* ListPanel::buildGroupings() {
    using server::Grouping;
    groupings_ = new QWidget;
    QBoxLayout* layout = row(groupings_, {}, 1);
    layout->addWidget(new Label("Group by", Type::Small, Tone::Faint));
    layout->addSpacing(6);
    for (const auto& choice : {std::pair(Grouping::Stack, "Stack"),
                               {Grouping::Label, "Label"},
                               {Grouping::StackAndLabel, "Both"}}) {
        QToolButton* button = toolButton("segment");
        button->setText(choice.second);
        button->setFont(fontOf(Type::Small));
        button->setCheckable(true);
        button->setAutoExclusive(true);
        button->setChecked(choice.first == grouping_);
        connect(button, &QToolButton::clicked, this, [this, choice] { setGrouping(choice.first); });
        layout->addWidget(button);
    }
    return groupings_;
}

void ListPanel::addTab(ListKind kind) {
    auto* table = new RowTable(kind.columns);
    table->enableSorting(kind.naturalColumn);
    table->setColumnHidden(kLabelColumn, kind.grouped);

    table->onSortChanged = [this] { query(Urgency::User); };
    table->onChosen = [this](std::optional<std::size_t> row) {
        workspace_.selection.setPick(row ? rows()->pickOf(*row) : Pick{});
    };
    layout()->addWidget(table);
    tabBar_->addTab({});
    tabs_.push_back({std::move(kind), table});
}

void ListPanel::showTab(std::size_t index) { tabBar_->setCurrentIndex(static_cast<int>(index)); }

void ListPanel::switchTo(std::size_t index) {
    const bool focused = table().hasFocus();
    current_ = index;
    for (const Tab& tab : tabs_) tab.table->setVisible(tab.table == &table());
    if (focused) table().setFocus();
    groupings_->setVisible(tabs_[index].kind.grouped);
    // What it held is out of date, and may be the answer to another question.
    table().setListing({});
    showCaption({.whenEmpty = "Working…"});
    if (!tabs_[index].kind.grouped) workspace_.selection.updateGroup(std::nullopt);
    query(Urgency::User);
}

void ListPanel::setGrouping(server::Grouping grouping) {
    grouping_ = grouping;
    const bool byLabel = grouping == server::Grouping::Label;
    for (const Tab& tab : tabs_) {
        if (!tab.kind.grouped) continue;
        tab.table->rowModel().setTitle(0, tab.kind.columns[byLabel ? kLabelColumn : 0].title);
        tab.table->hideColumn(kLabelColumn);
    }
    query(Urgency::User);
}

void ListPanel::focusSearch() {
    search_->setFocus();
    search_->selectAll();
}

bool ListPanel::endSearch() {
    if (!search_->hasFocus()) return false;
    search_->clear();
    table().setFocus();
    return true;
}

ListOptions ListPanel::options() const {
    return {workspace_.selection.question(), grouping_, workspace_.document.live()};
}

const ListRows* ListPanel::rows() const {
    return static_cast<const ListRows*>(table().rowModel().listing().rows.get());
}

void ListPanel::query(Urgency urgency) {
    for (int index = 0; const Tab& tab : tabs_) {
        const QString name = tab.kind.name(workspace_.document.overview(), options());
        if (tabBar_->tabText(index) != name) tabBar_->setTabText(index, name);
        ++index;
    }
    runner_.run(
        urgency,
        [find = tabs_[current_].kind.find, options = options(),
         ordering = table().ordering(search_->text())](const server::CapturePtr& capture,
                                                       const std::stop_token& stop) {
            return arrange(find(capture, options, stop), ordering, stop);
        },
        [this](Listing listing) { present(std::move(listing)); });
}

void ListPanel::present(Listing listing) {
    const std::size_t shown = listing.order.size();
    table().setListing(std::move(listing));
    for (int column = 0; column < table().model()->columnCount(); ++column) {
        if (rows()->usesColumn(column)) table().showColumn(column);
    }
    Caption caption = rows()->caption();
    if (shown < rows()->size()) {
        caption.summary = dotted(
            {caption.summary,
             QString("%1 of %2 match").arg(countText(shown), counted(rows()->size(), "row"))});
        caption.whenEmpty = "No row matches the search.";
    }
    showCaption(std::move(caption));
    followPick(false);
}

void ListPanel::showCaption(Caption caption) {
    caption_ = std::move(caption);
    title_->setText(caption_.title);
    summary_->setText(caption_.summary);
    caveat_->showText(caption_.caveat);
    table().setPlaceholder(caption_.whenEmpty);
    reset_->setVisible(current_ == 0 && workspace_.selection.question() != server::BlockSet{});
}

void ListPanel::followPick(bool scrollToIt) {
    if (!rows()) return;
    rows()->reconcile(workspace_.selection);
    const std::optional<std::size_t> row = rows()->rowOf(workspace_.selection.pick());
    table().mark(row ? std::optional(rows()->key(*row)) : std::nullopt, scrollToIt);
}

}  // namespace tidemark::viewer
