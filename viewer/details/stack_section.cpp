#include "viewer/details/stack_section.hpp"

#include <QHeaderView>
#include <QScrollBar>
#include <QTimer>

#include "server/query/frame_names.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using server::SourceFrame;

bool sameFrame(const SourceFrame& a, const SourceFrame& b) {
    return std::tie(a.offset, a.line, a.function, a.file, a.module, a.repeats) ==
           std::tie(b.offset, b.line, b.function, b.file, b.module, b.repeats);
}

std::size_t firstWithSource(const std::vector<SourceFrame>& frames, std::size_t from) {
    for (std::size_t i = from; i < frames.size(); ++i) {
        if (frames[i].file.starts_with('/')) return i;
    }
    return from;
}

QString explainMark(server::StackEnd end) {
    return end == server::StackEnd::Cut
               ? "The stack was deeper than its limit, so its outer frames are missing."
               : "The unwinder could not find this frame's caller, so the outer frames are "
                 "missing.\n"
                 "The code may have no unwind tables and no frame pointer.";
}

// A row's key is the place of its frame in `frames`, which may end with a mark.
class FrameRows : public Rows {
public:
    FrameRows(std::vector<SourceFrame> frames, std::size_t headline)
        : frames_(std::move(frames)), headline_(headline) {}

    std::size_t size() const override { return frames_.size(); }
    std::uint64_t key(std::size_t row) const override { return row; }

    Cell cell(std::size_t row, int) const override {
        const SourceFrame& frame = frames_[row];
        if (frame.isMark())
            return {
                .text = frameText(frame), .tooltip = explainMark(frame.markedEnd()), .dim = true};
        const QString place = frame.file.empty()
                                  ? displayText(frame.module) + " + " + addressText(frame.offset)
                                  : displayText(frame.file) + ':' + QString::number(frame.line);
        return {.text = frameText(frame),
                .note = dotted(
                    {displayText(server::shortLocation(frame)), frame.inlined ? "inlined" : ""}),
                .tooltip = (displayText(frame.function) + '\n' + place).trimmed(),
                .dim = row < headline_ || frame.function.empty()};
    }

private:
    std::vector<SourceFrame> frames_;
    std::size_t headline_;
};

}  // namespace

StackSection::StackSection() : table_(new RowTable({{"Frame"}}, 22)) {
    table_->setAccessibleName("Stack");
    table_->horizontalHeader()->hide();
    table_->setMarkColor(&Colors::accent);
    table_->onChosen = [this](std::optional<std::size_t> row) {
        if (!row || (*frames_)[*row].isMark()) return;
        chosen_ = table_->rowModel().listing().rows->key(*row);
        onChosen(*chosen());
    };
    setBody(table_);
}

bool StackSection::setStack(const server::Capture& capture, const NamedStack& named) {
    std::vector<SourceFrame> frames = server::foldedFramesOf(capture, named.stack);
    std::uint64_t depth = 0;
    for (const SourceFrame& frame : frames) depth += frame.repeats;
    const server::StackEnd end = server::stackEndOf(capture, named.stack);
    // The mark's row may be scrolled out of sight, so the heading has it too.
    const bool isWhole = end == server::StackEnd::Whole;
    setHeading(named.heading, dotted({depth == 0 ? "" : counted(depth, "frame"),
                                      isWhole ? "" : displayText(server::stackEndName(end))}));
    if (!isWhole) frames.push_back({.offset = server::markOffsetOf(end)});
    if (frames_ && std::ranges::equal(frames, *frames_, sameFrame)) return false;
    frames_ = frames;
    explain(frames.empty() ? explainMissingStack(server::overviewOf(capture)) : "");
    if (frames.empty()) return true;

    const std::size_t headline = server::headlineFrame(frames);
    chosen_ = firstWithSource(frames, headline);
    table_->setListing(arrange(std::make_shared<FrameRows>(std::move(frames), headline)));
    table_->scrollToTop();
    table_->mark(chosen_, false);
    // The table has its size only once the pane is laid out.
    QTimer::singleShot(0, this, &StackSection::showChosen);
    return true;
}

void StackSection::resizeEvent(QResizeEvent*) { showChosen(); }

void StackSection::showChosen() {
    const QModelIndex index = table_->currentIndex();
    if (!index.isValid() || table_->viewport()->rect().contains(table_->visualRect(index))) return;
    // To the middle, by whole rows.
    const int height = table_->rowHeight(index.row());
    const int above = (table_->viewport()->height() / height - 1) / 2;
    table_->verticalScrollBar()->setValue((index.row() - above) * height);
}

const SourceFrame* StackSection::chosen() const {
    return frames_ && chosen_ < frames_->size() ? &(*frames_)[chosen_] : nullptr;
}

}  // namespace tidemark::viewer
