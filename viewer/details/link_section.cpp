#include "viewer/details/link_section.hpp"

#include <QHeaderView>

#include "viewer/widgets/row_table.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kLinkHeight = 22;
constexpr int kHeadingHeight = 36;
constexpr int kFigureWidth = 92;
constexpr int kShareWidth = 200;

std::vector<Column> linkColumns(int figureWidth) {
    return {{"Name"}, {"Figure", figureWidth, true}};
}

class LinkRows : public Rows {
public:
    explicit LinkRows(std::vector<Link> links) : links_(std::move(links)) {}

    std::size_t size() const override { return links_.size(); }
    std::uint64_t key(std::size_t row) const override { return row; }

    Cell cell(std::size_t row, int column) const override {
        const Link& link = links_[row];
        if (column == 0)
            return {
                .text = link.text, .note = link.note, .tooltip = dotted({link.text, link.note})};
        return {.text = link.figure,
                .note = link.share ? QString("%1%").arg(qRound(100 * *link.share)) : QString(),
                .share = link.share};
    }

private:
    std::vector<Link> links_;
};

}  // namespace

LinkSection::LinkSection(Workspace& workspace)
    : workspace_(workspace), table_(new RowTable(linkColumns(kFigureWidth), kLinkHeight)) {
    table_->setAccessibleName("Related");
    table_->horizontalHeader()->hide();
    table_->setMarkColor(&Colors::accent);
    table_->onChosen = [this](std::optional<std::size_t> row) {
        // A copy, since following it replaces the links.
        if (row) follow(Link(links_[*row]).target);
    };
    setBody(table_);
    connect(&workspace.selection, &Selection::pickChanged, this, [this] {
        table_->mark(std::nullopt, false);
        table_->scrollToTop();
    });
}

void LinkSection::setLinks(const LinkList& list, bool fills) {
    links_ = list.links;
    setHeading(list.heading, list.aside);
    table_->setPlaceholder(list.placeholder);
    const bool shares = !links_.empty() && links_.front().share;
    table_->setColumns(linkColumns(shares ? kShareWidth : kFigureWidth), -1);
    table_->setListing(arrange(std::make_shared<LinkRows>(links_)));
    const auto heightFor = [this](std::size_t most) {
        return kHeadingHeight +
               static_cast<int>(std::clamp<std::size_t>(links_.size(), 2, most)) * kLinkHeight;
    };
    setMinimumHeight(heightFor(3));
    setMaximumHeight(fills ? QWIDGETSIZE_MAX : heightFor(16));
}

void LinkSection::follow(const Link::Target& target) {
    Selection& selection = workspace_.selection;
    if (const auto* block = std::get_if<server::Block>(&target)) {
        selection.pickBlock(*block);
        reveal({block->start, std::min(block->end, workspace_.document.overview().end)});
    } else if (const auto* work = std::get_if<server::GpuWorkInfo>(&target)) {
        selection.setPick({.gpuWork = *work});
        reveal(work->range);
    } else if (const auto* group = std::get_if<PickedGroup>(&target)) {
        selection.ask(group->set);
        selection.setPick({.group = *group});
    } else if (const auto* question = std::get_if<server::BlockSet>(&target)) {
        selection.ask(*question);
        if (const auto time = selection.questionTime(workspace_.document.overview())) reveal(*time);
    }
}

void LinkSection::reveal(server::TimeRange range) {
    const server::TimeRange view = workspace_.navigator.view();
    if (range.end < view.begin || range.begin > view.end) workspace_.navigator.focus(range);
}

}  // namespace tidemark::viewer
