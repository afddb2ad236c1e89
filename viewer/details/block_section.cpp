#include "viewer/details/block_section.hpp"

#include <QHeaderView>

#include "server/analysis/caveats.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::size_t kMostBlocks = 500;
constexpr std::chrono::milliseconds kBlocksRest{400};

struct BlockColumn {
    enum { Address, Thread, Start, Size };
};

class BlockRows : public Rows {
public:
    BlockRows(server::CapturePtr capture, std::vector<server::Block> blocks)
        : capture_(std::move(capture)), blocks_(std::move(blocks)) {}

    const server::Block& block(std::size_t row) const { return blocks_[row]; }
    std::size_t size() const override { return blocks_.size(); }
    std::uint64_t key(std::size_t row) const override { return blocks_[row].id; }

    Cell cell(std::size_t row, int column) const override {
        const server::Block& shown = blocks_[row];
        switch (column) {
            case BlockColumn::Address:
                return {.text = shown.address ? addressText(*shown.address) : "unknown"};
            case BlockColumn::Thread:
                return {.text = threadText(*capture_, shown.thread), .dim = true};
            case BlockColumn::Start:
                return {.text = (shown.startKnown ? "at " : "by ") + instantText(shown.start),
                        .dim = true};
            default: return bytesCell(ownSize(*capture_, shown.size, shown.site));
        }
    }

private:
    server::CapturePtr capture_;
    std::vector<server::Block> blocks_;
};

}  // namespace

BlockSection::BlockSection(Workspace& workspace)
    : workspace_(workspace),
      table_(new RowTable({{"Address", 136}, {"Thread"}, {"Start", 90, true}, {"Size", 80, true}},
                          22)),
      runner_(workspace.document, kBlocksRest) {
    table_->setAccessibleName("Blocks");
    table_->horizontalHeader()->hide();
    table_->setMarkColor(&Colors::accent);
    table_->onChosen = [this](std::optional<std::size_t> row) {
        if (!row) return;
        const auto& rows = static_cast<const BlockRows&>(*table_->rowModel().listing().rows);
        workspace_.selection.pickBlock(rows.block(*row));
    };
    setBody(table_);
    connect(&workspace.selection, &Selection::pickChanged, this, &BlockSection::followPick);
    connect(&workspace.selection, &Selection::pickUpdated, this, [this] { query(Urgency::Live); });
}

void BlockSection::followPick() {
    const std::optional<PickedGroup>& picked = workspace_.selection.pick().group;
    const auto wanted =
        picked ? std::optional(std::pair(picked->group.key, picked->set)) : std::nullopt;
    if (std::exchange(listed_, wanted) != wanted) {
        runner_.cancel();
        setHeading("Blocks");
        table_->setListing({});
        table_->setPlaceholder("Working…");
        query(Urgency::User);
    }
    markPickedBlock();
}

void BlockSection::query(Urgency urgency) {
    const std::optional<PickedGroup>& picked = workspace_.selection.pick().group;
    if (!picked) return;
    runner_.run(
        urgency,
        [picked = *picked](const server::CapturePtr& capture, const std::stop_token& stop) {
            return arrange(std::make_shared<BlockRows>(
                capture, server::listBlocksOf(*capture, picked.set, picked.group, picked.place,
                                              kMostBlocks, stop)));
        },
        [this, total = picked->group.count,
         estimate =
             server::isEstimate(workspace_.document.overview(), picked->group)](Listing listing) {
            const std::size_t shown = listing.order.size();
            const QString part = shown == kMostBlocks ? "largest %1 of %2"
                                 : estimate           ? "%1 sampled of %2"
                                                      : "%1 of %2 known";
            setHeading("Blocks", shown < total ? part.arg(countText(shown),
                                                          estimated(estimate, countText(total)))
                                               : countText(shown));
            table_->setPlaceholder(total == 0 ? "All have been freed."
                                              : "The capture has only their totals.");
            table_->setListing(std::move(listing));
            markPickedBlock();
        });
}

void BlockSection::markPickedBlock() {
    const std::optional<server::Block>& block = workspace_.selection.pick().block;
    table_->mark(block ? std::optional(block->id) : std::nullopt, false);
}

}  // namespace tidemark::viewer
