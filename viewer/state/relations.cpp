#include "viewer/state/relations.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::size_t kMostUses = 2000;
constexpr std::chrono::milliseconds kRelationsRest{500};

std::vector<server::TouchedBlock> blocksOf(const server::Capture& capture, const Pick& pick,
                                           const std::stop_token& stop) {
    if (pick.gpuWork) return server::blocksTouchedBy(capture, *pick.gpuWork, stop);
    std::vector<server::TouchedBlock> blocks;
    if (!pick.finding) return blocks;
    for (const server::BlockId id : pick.finding->finding().blocks) {
        if (const auto block = server::findBlock(capture, id, stop)) blocks.push_back({*block});
    }
    return blocks;
}

}  // namespace

Relations::Relations(Document& document, const Selection& selection)
    : selection_(selection), runner_(document, kRelationsRest) {
    connect(&selection, &Selection::pickChanged, this, &Relations::followPick);
    connect(&document, &Document::captureChanged, this, [this] { query(Urgency::Live); });
}

void Relations::followPick() {
    const server::BlockId block = selection_.pick().block ? selection_.pick().block->id : 0;
    // A picked block gets its group a moment later.
    if (std::exchange(block_, block) == block && block != 0) return;
    runner_.cancel();
    answer_ = {};
    query(Urgency::User);
}

void Relations::query(Urgency urgency) {
    const Pick& picked = selection_.pick();
    if (!picked.block && !picked.gpuWork && !picked.finding) return;
    runner_.run(
        urgency,
        [picked](const server::CapturePtr& capture, const std::stop_token& stop) {
            Answer answer{.blocks = blocksOf(*capture, picked, stop), .known = true};
            for (const auto& touched : answer.blocks) answer.ids.push_back(touched.block.id);
            std::ranges::sort(answer.ids);
            if (picked.block) {
                const auto whole = server::findBlock(*capture, picked.block->id, stop);
                answer.uses =
                    server::usesOf(*capture, whole.value_or(*picked.block), kMostUses, stop);
            }
            return answer;
        },
        [this](Answer answer) {
            answer_ = std::move(answer);
            emit changed();
        });
}

}  // namespace tidemark::viewer
