#include "server/index/gap_log.hpp"

#include <fmt/core.h>

#include "server/base/format.hpp"

namespace tidemark::server {
namespace {

// Later losses join the last, since every snapshot copies the list.
constexpr std::size_t kMaxLosses = 256;

}  // namespace

void GapLog::openHole(Gap::Kind kind, Time since) {
    const bool trimmed = kind == Gap::Kind::JoinedLate && capture_.overview.process.keepBytes != 0;
    if (!open_) open_ = {trimmed ? Gap::Kind::Trimmed : kind, since};
    open_->hole = true;
}

void GapLog::noteDamage(Time since, std::uint64_t offset, const std::string& cause) {
    if (!open_) open_ = {.since = since};
    open_->kind = Gap::Kind::Damaged;
    if (open_->damage.empty())
        open_->damage = fmt::format("The capture is damaged at byte {}: {}.", offset, cause);
}

std::string GapLog::describe(const OpenGap& gap) {
    if (gap.kind == Gap::Kind::Damaged) return gap.damage;
    if (gap.kind == Gap::Kind::Trimmed) return "Earlier detail was dropped to keep the file small.";
    return gap.kind == Gap::Kind::JoinedLate
               ? "The app was joined after it started, so earlier detail is missing."
               : "The viewer fell behind or reconnected, so some detail is missing.";
}

void GapLog::closeAt(Time time, Time outlinedFrom) {
    const TimeRange range{open_->since, std::max(open_->since, time)};
    std::string text = describe(*open_) + " Totals, peaks and live blocks are still exact.";
    if (open_->kind == Gap::Kind::Trimmed)
        text = fmt::format("Detail is kept from {} on. {}", formatDuration(range.end), text);
    closed_.push_back({open_->kind, range, std::move(text)});
    blindSpots_.push_back(range);
    unoutlined_.push_back({range.begin, outlinedFrom});
    open_.reset();
}

void GapLog::closeUnbroken() {
    if (open_ && open_->kind == Gap::Kind::Damaged)
        closed_.push_back(
            {open_->kind, {open_->since, open_->since}, open_->damage + " No event is missing."});
    open_.reset();
}

void GapLog::noteLoss(const TimeRange& range, std::uint64_t events) {
    if (losses_.size() < kMaxLosses) losses_.emplace_back(range, 0);
    losses_.back().first.end = std::max(losses_.back().first.end, range.end);
    losses_.back().second += events;
}

void GapLog::publish() {
    std::vector<Gap>& gaps = capture_.overview.gaps;
    gaps = closed_;
    capture_.blindSpots = blindSpots_;
    capture_.unoutlined = unoutlined_;
    if (open_ && open_->hole) {
        gaps.push_back({open_->kind,
                        {open_->since, std::max(open_->since, capture_.overview.end)},
                        describe(*open_) + " No checkpoint follows, so the figures stop there."});
        capture_.blindSpots.push_back({open_->since, Block::kAlive});
        capture_.unoutlined.push_back(capture_.blindSpots.back());
    } else if (open_) {
        gaps.push_back({open_->kind, {open_->since, open_->since}, describe(*open_)});
    }
    for (const auto& [range, events] : losses_)
        gaps.push_back({Gap::Kind::Lost, range,
                        fmt::format("The app dropped {} event{}, so later figures may be wrong.",
                                    events, events == 1 ? "" : "s")});
    std::ranges::stable_sort(gaps, {}, [](const Gap& gap) { return gap.range.begin; });
}

}  // namespace tidemark::server
