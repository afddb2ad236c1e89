#include "viewer/tabs/flame_graph.hpp"

#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>
#include <QToolTip>

#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kFlameRow = 21;
constexpr QMargins kFlameMargins{16, 6, 4, 8};
constexpr double kThinnestBox = 1;
constexpr double kThinnestNamedBox = 28;

}  // namespace

FlameGraph::FlameGraph(Selection& selection) : selection_(selection) {
    setAccessibleName("Flame graph");
    setFrameShape(NoFrame);
    setMouseTracking(true);
    reserveScrollBar(*this);
    verticalScrollBar()->setSingleStep(kFlameRow);
    connect(&selection, &Selection::pickChanged, viewport(), qOverload<>(&QWidget::update));
}

void FlameGraph::setBranches(BranchesPtr branches, const QString& whenEmpty) {
    releaseInBackground(std::exchange(branches_, std::move(branches)));
    whenEmpty_ = whenEmpty;
    hovered_ = nullptr;
    std::erase_if(zooms_, [this](std::uint64_t key) { return !branches_->find(key); });
    layOut();
    branches_->reconcile(selection_);
}

void FlameGraph::back() {
    if (!zoomed()) return;
    zooms_.pop_back();
    followZoom();
}

void FlameGraph::reset() {
    zooms_.clear();
    followZoom();
}

const server::TreeNode& FlameGraph::zoomedNode() const {
    return zoomed() ? *branches_->find(zooms_.back()) : branches_->root();
}

void FlameGraph::followZoom() {
    layOut();
    verticalScrollBar()->setValue((static_cast<int>(zoomDepth_) - 2) * kFlameRow);
    selection_.setPick(zoomed() ? branches_->pickOf(zoomedNode()) : Pick{});
    if (onZoomed) onZoomed();
}

void FlameGraph::layOut() {
    boxes_.clear();
    viewport()->update();
    if (!branches_ || branches_->root().count == 0) return;
    const QRectF room = viewport()->rect().marginsRemoved(kFlameMargins);
    const auto place = [&](const server::TreeNode& node, double left, double width) {
        boxes_.push_back({&node, {left, room.top() + node.depth * kFlameRow, width, kFlameRow}});
    };
    const server::TreeNode& top = zoomedNode();
    zoomDepth_ = top.depth;
    for (const server::TreeNode* node = &top; node->depth > 0;) {
        node = &branches_->tree.nodes[node->parent];
        place(*node, room.left(), room.width());
    }
    place(top, room.left(), room.width());
    const double scale = room.width() / std::max(branches_->weightOf(top), 1.0);
    for (std::size_t next = boxes_.size() - 1; next < boxes_.size(); ++next) {
        double left = boxes_[next].area.left();
        for (const server::TreeNode& child : branches_->tree.childrenOf(*boxes_[next].node)) {
            const double width = branches_->weightOf(child) * scale;
            if (width < kThinnestBox) break;
            place(child, std::exchange(left, left + width), width);
        }
    }
    const int height = qRound(boxes_.back().area.bottom()) + kFlameMargins.bottom();
    verticalScrollBar()->setRange(0, std::max(height - viewport()->height(), 0));
    verticalScrollBar()->setPageStep(viewport()->height());
}

const server::TreeNode* FlameGraph::nodeAt(QPointF point) const {
    point.ry() += verticalScrollBar()->value();
    const auto found =
        std::ranges::find_if(boxes_, [&](const Box& box) { return box.area.contains(point); });
    return found == boxes_.end() ? nullptr : found->node;
}

QString FlameGraph::tipOf(const server::TreeNode& node) const {
    const Cell name = branches_->nameOf(node);
    const Cell share =
        withShare({.value = branches_->weightOf(node)}, branches_->weightOf(branches_->root()));
    const bool estimate = branches_->estimate();
    return dotted({name.text, name.note}) + '\n' +
           inBlocksText(server::overviewOf(*branches_->capture),
                        estimated(estimate, bytesText(node.bytes)), node.count, estimate) +
           " · " + share.note;
}

void FlameGraph::paintBox(QPainter& painter, const Box& box, bool aboveZoom) const {
    const server::TreeNode& node = *box.node;
    const Cell name = branches_->nameOf(node);
    const QString sought = QString::fromStdString(branches_->subject.set.filter.text);
    const bool found = !sought.isEmpty() && name.tooltip.contains(sought, Qt::CaseInsensitive);
    const std::optional<PickedGroup>& picked = selection_.pick().group;

    QColor fill = colorOfName(name.tooltip.toStdString());
    if (aboveZoom || node.depth == 0) fill = colors().raised;
    if (found) fill = colors().accent;
    if (picked && picked->isBranch && picked->group.key == node.key) fill = colors().highlight;
    const QRectF area = box.area.adjusted(0, 0, box.area.width() > 3 ? -1 : 0, -1);
    paintRounded(painter, area, 3, fill, &node == hovered_ ? colors().text : Qt::transparent);
    if (area.width() < kThinnestNamedBox) return;

    const QColor ink = textColorOn(fill);
    QRectF room = area.adjusted(6, 0, -4, 0);
    room.setLeft(room.left() + paintText(painter, room, name.text, Type::Small, ink) + 8);
    const QString figure =
        estimated(branches_->estimate(),
                  branches_->subject.byCount() ? countText(node.count) : bytesText(node.bytes));
    for (const QString& more : {figure, name.note}) {
        if (textWidth(more, Type::Small) > room.width()) break;
        room.setLeft(room.left() + paintText(painter, room, more, Type::Small, faded(ink, 0.7)) +
                     8);
    }
}

void FlameGraph::paintEvent(QPaintEvent*) {
    QPainter painter(viewport());
    painter.fillRect(viewport()->rect(), colors().surface);
    if (boxes_.empty()) {
        paintText(painter, viewport()->rect(), whenEmpty_, Type::Small, colors().muted,
                  Qt::AlignHCenter);
    }
    const QRectF sight = viewport()->rect().translated(0, verticalScrollBar()->value());
    painter.translate(0, -sight.top());
    for (const Box& box : boxes_) {
        if (box.area.intersects(sight)) paintBox(painter, box, box.node->depth < zoomDepth_);
    }
}

void FlameGraph::resizeEvent(QResizeEvent*) { layOut(); }

void FlameGraph::mousePressEvent(QMouseEvent* event) {
    if (event->button() != Qt::LeftButton) return back();
    const server::TreeNode* node = nodeAt(event->position());
    if (!node) return selection_.setPick({});
    zoomTo(*node);
}

void FlameGraph::zoomTo(const server::TreeNode& node) {
    if (node.depth == 0) return reset();
    if (&node != &zoomedNode()) zooms_.push_back(node.key);
    followZoom();
}

const FlameGraph::Box& FlameGraph::currentBox() const {
    const std::optional<PickedGroup>& picked = selection_.pick().group;
    const auto found = std::ranges::find_if(boxes_, [&](const Box& box) {
        return picked && picked->isBranch && picked->group.key == box.node->key;
    });
    return found != boxes_.end() ? *found : *std::ranges::find(boxes_, &zoomedNode(), &Box::node);
}

void FlameGraph::walk(int key) {
    const QRectF from = currentBox().area;
    const int rows = key == Qt::Key_Down ? 1 : key == Qt::Key_Up ? -1 : 0;
    const Box* next = nullptr;
    // Within a row, boxes are listed from the left.
    for (const Box& box : boxes_) {
        if (box.area.top() != from.top() + rows * kFlameRow) continue;
        const double offset = box.area.left() - from.left();
        if (key == Qt::Key_Left ? offset < 0
                                : rows != 0 && offset <= 0 && -offset < box.area.width() - 0.01)
            next = &box;
        if (key == Qt::Key_Right && offset > 0 && !next) next = &box;
    }
    if (!next) return;
    QScrollBar& bar = *verticalScrollBar();
    bar.setValue(std::min(std::max(bar.value(), qRound(next->area.bottom()) - bar.pageStep()),
                          qRound(next->area.top())));
    selection_.setPick(branches_->pickOf(*next->node));
}

void FlameGraph::keyPressEvent(QKeyEvent* event) {
    const int key = event->key();
    if (key == Qt::Key_Backspace || event->matches(QKeySequence::Back)) return back();
    if (!boxes_.empty() && key == Qt::Key_Return) return zoomTo(*currentBox().node);
    if (!boxes_.empty() && key >= Qt::Key_Left && key <= Qt::Key_Down) return walk(key);
    QAbstractScrollArea::keyPressEvent(event);
}

bool FlameGraph::viewportEvent(QEvent* event) {
    if (event->type() == QEvent::ToolTip) {
        const auto* help = static_cast<QHelpEvent*>(event);
        const server::TreeNode* node = nodeAt(help->pos());
        QToolTip::showText(help->globalPos(), node ? plainTooltip(tipOf(*node)) : "", viewport());
        return true;
    }
    const bool moved = event->type() == QEvent::MouseMove;
    if (moved || event->type() == QEvent::Leave) {
        const server::TreeNode* node =
            moved ? nodeAt(static_cast<QMouseEvent*>(event)->position()) : nullptr;
        viewport()->setCursor(node ? Qt::PointingHandCursor : Qt::ArrowCursor);
        if (std::exchange(hovered_, node) != node) {
            QToolTip::hideText();
            viewport()->update();
        }
    }
    return QAbstractScrollArea::viewportEvent(event);
}

}  // namespace tidemark::viewer
