#include "viewer/details/details_pane.hpp"

#include <QClipboard>
#include <QGuiApplication>
#include <QScrollArea>

#include "server/analysis/resident_account.hpp"
#include "viewer/details/block_section.hpp"
#include "viewer/details/fact_grid.hpp"
#include "viewer/details/link_section.hpp"
#include "viewer/details/source_section.hpp"
#include "viewer/details/stack_section.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/row_table.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::chrono::milliseconds kLeastRest{250};
constexpr int kLeastSectionHeight = 98;

class Guide : public Section {
public:
    Guide() {
        setHeading("Where to start");
        auto* body = new QWidget;
        QBoxLayout* layout = column(body, {16, 4, 16, 8}, 2);
        for (const auto& [action, result] :
             {std::pair("Click a row or a bar",
                        "See its stack, its source and its share of the graph."),
              {"Drag across the timeline", "List what was allocated there and is still alive."},
              {"Click a time, or the peak", "List what was alive then."}}) {
            layout->addWidget(new Label(action, Type::Small));
            layout->addWidget(paragraph(result, Type::Small, Tone::Faint));
            layout->addSpacing(10);
        }
        layout->addStretch();
        setBody(body);
    }
};

}  // namespace

DetailsPane::DetailsPane(Workspace& workspace)
    : workspace_(workspace),
      guide_(new Guide),
      stacks_{new StackSection, new StackSection},
      source_(new SourceSection(workspace.document)),
      path_(new LinkSection(workspace)),
      parts_(new LinkSection(workspace)),
      related_(new LinkSection(workspace)),
      blocks_(new BlockSection(workspace)),
      runner_(workspace.document, kLeastRest),
      breakdownRunner_(workspace.document, kLeastRest) {
    setStyleName(*this, "panel");
    setMinimumWidth(376);
    // It scrolls only when a short window cannot give each section its least height.
    auto* scroll = new QScrollArea;
    scroll->setWidgetResizable(true);
    scroll->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    scroll->setFocusPolicy(Qt::NoFocus);
    QWidget* content = styledBox("scrolled");
    QBoxLayout* layout = column(content);
    scroll->setWidget(content);
    column(this)->addWidget(scroll);
    layout->addWidget(buildHead());
    path_->table().setAccessibleName("Path from a root");
    layout->addWidget(path_, 3);
    for (StackSection* stack : stacks_) {
        stack->onChosen = [this](const server::SourceFrame& frame) { showSource(frame); };
        stack->setMinimumHeight(kLeastSectionHeight);
        layout->addWidget(stack, 4);
    }
    source_->setMinimumHeight(kLeastSectionHeight);
    layout->addWidget(source_, 6);
    parts_->table().setAccessibleName("Parts of resident memory");
    layout->addWidget(parts_, 8);
    layout->addWidget(related_, 4);
    layout->addWidget(guide_, 1);
    layout->addWidget(blocks_);
    // Fixed, so that a row stays under the pointer when picking it makes the head grow.
    blocks_->setFixedHeight(120);

    const auto subjectChanged = [this] { refresh(Urgency::User); };
    connect(&workspace.selection, &Selection::pickChanged, this, subjectChanged);
    connect(&workspace.selection, &Selection::previewChanged, this, subjectChanged);
    connect(&workspace.selection, &Selection::pickUpdated, this, &DetailsPane::present);
    connect(&workspace.document, &Document::captureChanged, this, [this] {
        refresh(Urgency::Live);
        queryBreakdown(Urgency::Live);
    });
    connect(&workspace.selection, &Selection::questionChanged, this,
            [this] { queryBreakdown(Urgency::User); });
    connect(&workspace.relations, &Relations::changed, this, &DetailsPane::present);
    present();
}

QWidget* DetailsPane::buildHead() {
    kind_ = new Label({}, Type::Small, Tone::Muted);
    title_ = new Label({}, Type::Title);
    lead_ = paragraph({}, Type::Small, Tone::Normal);
    lead_->setContentsMargins(0, 0, 8, 6);
    note_ = paragraph({});
    note_->setContentsMargins(0, 6, 8, 0);
    facts_ = new FactGrid;
    QToolButton* copyButton = toolButton("quiet");
    copyButton->setText("Copy");
    copyButton->setFont(fontOf(Type::Small));
    copyButton->setToolTip("Copy these details and their stack as text (Ctrl+Shift+C)");
    connect(copyButton, &QToolButton::clicked, this, &DetailsPane::copy);

    QBoxLayout* top = row(nullptr);
    top->addWidget(kind_, 1);
    top->addWidget(copyButton);
    auto* head = new QWidget;
    QBoxLayout* layout = column(head, {16, 8, 8, 10});
    layout->addLayout(top);
    layout->addWidget(title_);
    layout->addSpacing(8);
    layout->addWidget(lead_);
    layout->addWidget(facts_);
    layout->addWidget(note_);
    return head;
}

void DetailsPane::copy() {
    QGuiApplication::clipboard()->setText(toPlainText(described(), description_));
    showToast(*this, "Copied the details");
}

bool DetailsPane::takeFocus() {
    RowTable& first = stacks_[0]->table().isVisible() ? stacks_[0]->table() : related_->table();
    if (first.isVisible()) first.setFocus();
    return first.isVisible();
}

std::optional<server::Block> DetailsPane::shownBlock() const {
    const Selection& selection = workspace_.selection;
    const auto& block = selection.preview() ? selection.preview() : selection.pick().block;
    return block && wholeBlock_ && wholeBlock_->id == block->id ? wholeBlock_ : block;
}

Description DetailsPane::describe() const {
    const server::Capture& capture = *workspace_.document.capture();
    const Pick& pick = workspace_.selection.pick();
    const Relations& relations = workspace_.relations;
    if (const std::optional<server::Block> block = shownBlock()) {
        Description description = describeBlock(capture, *block);
        if (pick.block && pick.block->id == block->id)
            addUses(description, capture, relations.uses());
        return description;
    }
    if (pick.group) return describeGroup(capture, *pick.group);
    if (pick.absent) return describeAbsent(*pick.absent);
    if (pick.anomaly) return describeAnomaly(capture, *pick.anomaly);
    if (pick.zone) return describeZone(workspace_.document.overview(), *pick.zone);
    if (pick.kernel) return describeKernel(*pick.kernel);
    if (pick.gpuWork) return describeGpuWork(capture, *pick.gpuWork, relations);
    if (pick.failure) return describeFailure(capture, *pick.failure);
    if (pick.finding) return describeFinding(capture, pick.finding->finding(), relations);
    if (breakdown_) return describeDevice(*breakdown_);
    return describeCapture(capture);
}

const server::Capture& DetailsPane::described() const {
    const std::optional<AbsentGroup>& absent = workspace_.selection.pick().absent;
    return absent && !shownBlock() ? *absent->capture : *workspace_.document.capture();
}

void DetailsPane::showSource(const server::SourceFrame& frame) {
    source_->setFrame(frame, server::overviewOf(described()).process.startUnixNs);
}

std::optional<std::int32_t> DetailsPane::askedDevice() const {
    using enum server::Scope::Kind;
    const server::Overview& overview = workspace_.document.overview();
    const auto [kind, key] = workspace_.selection.question().scope;
    const server::PoolInfo* pool = kind == Pool ? findPool(overview, key) : nullptr;
    const std::int32_t place = kind == Place ? key
                               : pool        ? pool->definition.device
                                             : protocol::kHost;
    return place == protocol::kHost ? std::nullopt : std::optional(place);
}

void DetailsPane::queryBreakdown(Urgency urgency) {
    const auto show = [this](std::optional<server::DeviceBreakdown> breakdown) {
        breakdown_ = std::move(breakdown);
        present();
    };
    const std::optional<std::int32_t> device = askedDevice();
    if (!device) {
        breakdownRunner_.cancel();
        if (breakdown_) show(std::nullopt);
        return;
    }
    breakdownRunner_.run(
        urgency,
        [device, time = workspace_.selection.cursor(workspace_.document.overview())](
            const server::CapturePtr& capture, const std::stop_token& stop) {
            return server::breakdownAt(*capture, *device, time, stop);
        },
        show);
}

std::uint64_t DetailsPane::subjectKey() const {
    if (const std::optional<server::Block> block = shownBlock()) return block->id;
    const std::optional<PickedGroup>& picked = workspace_.selection.pick().group;
    return picked ? picked->group.key : 0;
}

void DetailsPane::refresh(Urgency urgency) {
    present();
    const std::optional<server::Block> block = shownBlock();
    const std::optional<PickedGroup>& picked = workspace_.selection.pick().group;
    if (!block && !picked) {
        runner_.cancel();
        return;
    }
    using Answer = std::pair<std::optional<server::Block>, ScanFacts>;
    runner_.run(
        urgency,
        [block, picked](const server::CapturePtr& capture, const std::stop_token& stop) {
            if (!block) return Answer(std::nullopt, findScanFacts(*capture, *picked));
            const auto whole = server::findBlock(*capture, block->id, stop);
            return Answer(whole, whole ? findScanFacts(*capture, *whole) : ScanFacts{});
        },
        [this, key = subjectKey()](Answer answer) {
            std::tie(wholeBlock_, scanFacts_) = std::move(answer);
            scanFactsKey_ = key;
            present();
        });
}
void DetailsPane::present() {
    description_ = describe();
    if (scanFactsKey_ != 0 && scanFactsKey_ == subjectKey()) addScanFacts(description_, scanFacts_);
    kind_->setText(description_.kind);
    title_->setText(description_.title);
    lead_->showText(description_.lead);
    note_->showText(description_.note);
    facts_->setFacts(description_.facts);

    const std::vector<NamedStack>& named = description_.stacks;
    for (std::size_t i = 0; i < stacks_.size(); ++i) {
        const bool changed = i < named.size() && stacks_[i]->setStack(described(), named[i]);
        if (i == 0 && changed && stacks_[i]->chosen()) showSource(*stacks_[i]->chosen());
        stacks_[i]->setVisible(i < named.size());
    }
    const bool listed = !description_.related.heading.isEmpty();
    const bool guides =
        named.empty() && (!listed || (workspace_.selection.pick().empty() && !breakdown_));
    path_->setLinks(description_.path, false);
    path_->setVisible(!description_.path.links.empty());
    const bool onlyResident = server::hasOnlyResidentMemory(*workspace_.document.capture());
    parts_->setLinks(description_.parts, onlyResident);
    parts_->setVisible(!description_.parts.links.empty());
    related_->setLinks(description_.related, named.empty() && !guides);
    related_->setVisible(listed);
    guide_->setVisible(guides && !onlyResident);
    source_->setVisible(!named.empty() && stacks_[0]->chosen());
    blocks_->setVisible(workspace_.selection.pick().group && !workspace_.selection.preview() &&
                        !workspace_.document.overview().process.unknown.lifetimes);
}

}  // namespace tidemark::viewer
