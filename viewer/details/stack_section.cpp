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
    return std::tie(a.offset, a.line, a.function, a.file, a.module) ==
           std::tie(b.offset, b.line, b.function, b.file, b.module);
}

std::size_t firstWithSource(const std::vector<SourceFrame>& frames, std::size_t from) {
    for (std::size_t i = from; i < frames.size(); ++i) {
        if (frames[i].file.starts_with('/')) return i;
    }
    return from;
}

// A row's key is the place of its first frame in the stack.
class FrameRows : public Rows {
public:
    explicit FrameRows(std::vector<SourceFrame> frames)
        : frames_(std::move(frames)), headline_(server::headlineFrame(frames_)) {
        for (std::size_t i = 0; i < frames_.size(); ++i) {
            if (i == 0 || !sameFrame(frames_[i], frames_[i - 1])) starts_.push_back(i);
        }
    }

    std::size_t size() const override { return starts_.size(); }
    std::uint64_t key(std::size_t row) const override { return starts_[row]; }

    Cell cell(std::size_t row, int) const override {
        const SourceFrame& frame = frames_[starts_[row]];
        const std::size_t repeats =
            (row + 1 < size() ? starts_[row + 1] : frames_.size()) - starts_[row];
        const QString place = frame.file.empty()
                                  ? displayText(frame.module) + " + " + addressText(frame.offset)
                                  : displayText(frame.file) + ':' + QString::number(frame.line);
        return {.text = displayText(server::shortFunction(frame)) +
                        (repeats > 1 ? " ×" + countText(repeats) : ""),
                .note = dotted(
                    {displayText(server::shortLocation(frame)), frame.inlined ? "inlined" : ""}),
                .tooltip = (displayText(frame.function) + '\n' + place).trimmed(),
                .dim = starts_[row] < headline_ || frame.function.empty()};
    }

private:
    std::vector<SourceFrame> frames_;
    std::size_t headline_;
    std::vector<std::size_t> starts_;
};

}  // namespace

StackSection::StackSection() : table_(new RowTable({{"Frame"}}, 22)) {
    table_->setAccessibleName("Stack");
    table_->horizontalHeader()->hide();
    table_->setMarkColor(&Colors::accent);
    table_->onChosen = [this](std::optional<std::size_t> row) {
        if (!row) return;
        chosen_ = table_->rowModel().listing().rows->key(*row);
        onChosen(*chosen());
    };
    setBody(table_);
}

bool StackSection::setStack(const server::Capture& capture, const NamedStack& named) {
    std::vector<SourceFrame> frames = server::framesOf(capture, named.stack);
    setHeading(named.heading, frames.empty() ? "" : counted(frames.size(), "frame"));
    if (frames_ && std::ranges::equal(frames, *frames_, sameFrame)) return false;
    frames_ = frames;
    explain(frames.empty() ? explainMissingStack(server::overviewOf(capture)) : "");
    if (frames.empty()) return true;

    chosen_ = firstWithSource(frames, server::headlineFrame(frames));
    table_->setListing(arrange(std::make_shared<FrameRows>(std::move(frames))));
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
