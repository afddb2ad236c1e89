#include "viewer/tabs/address_canvas.hpp"

#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>

#include "viewer/widgets/controls.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kRowPitch = 26;
constexpr int kBarHeight = 20;
constexpr int kAddressWidth = 132;
constexpr double kLeastNamedWidth = 64;
constexpr double kMostZoom = 1 << 16;

QString addressRangeText(server::AddressRange range) {
    return addressText(range.address) + " to " + addressText(range.end());
}

}  // namespace

AddressCanvas::AddressCanvas(Workspace& workspace) : workspace_(workspace) {
    setAccessibleName("Address map");
    setFrameShape(NoFrame);
    setFocusPolicy(Qt::StrongFocus);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    reserveScrollBar(*this);
    verticalScrollBar()->setSingleStep(kRowPitch);
    viewport()->setMouseTracking(true);
    const auto recolor = [this] { viewport()->update(); };
    connect(&workspace.selection, &Selection::pickChanged, this, recolor);
    connect(&workspace.relations, &Relations::changed, this, recolor);
}

void AddressCanvas::setMap(std::shared_ptr<const MapAnswer> answer, const QString& placeholder) {
    answer_ = std::move(answer);
    placeholder_ = placeholder;
    layOut();
    point(pointer_);
    const std::optional<QPointF> changed = event_ ? pointOf(event_->address) : std::nullopt;
    if (changed && !viewport()->rect().contains(changed->toPoint()))
        verticalScrollBar()->setValue(verticalScrollBar()->value() + qRound(changed->y()) -
                                      kRowPitch);
}

void AddressCanvas::setEvent(const std::optional<server::PoolEvent>& event) { event_ = event; }

double AddressCanvas::rowWidth() const {
    return std::max(viewport()->width() - kAddressWidth - 4, 1);
}

void AddressCanvas::layOut() {
    const int rowsInSight = std::max(viewport()->height() / kRowPitch, 1);
    layout_ = AddressLayout(map(), std::floor(rowsInSight * zoom_) * rowWidth());
    const int rows = static_cast<int>(std::ceil(layout_.length() / rowWidth()));
    verticalScrollBar()->setRange(0, std::max(rows * kRowPitch - viewport()->height(), 0));
    verticalScrollBar()->setPageStep(viewport()->height());
    viewport()->update();
}

// It reaches a little past the ends of the row, so that only true ends look like ends.
QRectF AddressCanvas::boxOf(Stretch stretch, int row) const {
    const auto xOf = [&](double position) {
        return kAddressWidth +
               std::clamp(std::round(position - row * rowWidth()), -8.0, rowWidth() + 8);
    };
    return {xOf(stretch.begin), row * kRowPitch + 2.0 - verticalScrollBar()->value(),
            std::max(xOf(stretch.end) - xOf(stretch.begin), 1.0), kBarHeight};
}

std::optional<QPointF> AddressCanvas::pointOf(std::uint64_t address) const {
    const std::optional<Stretch> place = layout_.placeOf({address, 0});
    if (!place) return std::nullopt;
    return boxOf(*place, static_cast<int>(place->begin / rowWidth())).center();
}

std::optional<double> AddressCanvas::positionAt(QPointF point) const {
    const double x = point.x() - kAddressWidth;
    const double position =
        std::floor((point.y() + verticalScrollBar()->value()) / kRowPitch) * rowWidth() + x;
    const std::size_t segment = layout_.segmentFrom(position);
    const bool inside = x >= 0 && x < rowWidth() && segment < map().segments.size() &&
                        layout_.placeOf(segment).begin <= position;
    return inside ? std::optional(position) : std::nullopt;
}

std::optional<AddressLayout::Run> AddressCanvas::runAt(QPointF point) const {
    std::optional<AddressLayout::Run> found;
    if (const std::optional<double> position = positionAt(point)) {
        layout_.visitRuns(layout_.segmentFrom(*position), {*position, *position + 1},
                          [&](const AddressLayout::Run& run) { found = found.value_or(run); });
    }
    return found;
}

void AddressCanvas::point(std::optional<QPointF> pointer) {
    pointer_ = pointer;
    const auto run = pointer ? runAt(*pointer) : std::nullopt;
    viewport()->setCursor(run ? Qt::PointingHandCursor : Qt::ArrowCursor);
    viewport()->update();
    const server::BlockId block = run ? run->largest->id : 0;
    if (std::exchange(hovered_, block) != block) onHovered(block);
}

bool AddressCanvas::viewportEvent(QEvent* event) {
    const bool pressed = event->type() == QEvent::MouseButtonPress;
    if (pressed || event->type() == QEvent::MouseMove)
        point(static_cast<QMouseEvent*>(event)->position());
    if (pressed) onClicked(hovered_);
    if (event->type() == QEvent::Leave) point(std::nullopt);
    return QAbstractScrollArea::viewportEvent(event);
}

void AddressCanvas::resizeEvent(QResizeEvent*) { layOut(); }

void AddressCanvas::wheelEvent(QWheelEvent* event) {
    if (!event->modifiers().testFlag(Qt::ControlModifier))
        return QAbstractScrollArea::wheelEvent(event);
    const QPointF pointer = event->position();
    const std::optional<double> position = positionAt(pointer);
    const std::uint64_t anchor =
        position ? layout_.addressAt(layout_.segmentFrom(*position), *position) : 0;
    zoom_ = std::clamp(zoom_ * std::exp2(event->angleDelta().y() / 240.0), 1.0, kMostZoom);
    layOut();
    if (const std::optional<QPointF> moved = pointOf(anchor))
        verticalScrollBar()->setValue(verticalScrollBar()->value() +
                                      qRound(moved->y() - pointer.y()));
    point(pointer);
}

void AddressCanvas::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Up || event->key() == Qt::Key_Down) {
        onStep(event->key() == Qt::Key_Down);
    } else {
        QAbstractScrollArea::keyPressEvent(event);
    }
}

void AddressCanvas::paintEvent(QPaintEvent*) {
    QPainter painter(viewport());
    const QRect area = viewport()->rect();
    painter.fillRect(area, colors().surface);
    if (map().segments.empty())
        paintText(painter, area, placeholder_, Type::Small, colors().muted, Qt::AlignHCenter);
    const int top = verticalScrollBar()->value();
    for (int row = top / kRowPitch;
         row * kRowPitch < top + area.height() && row * rowWidth() < layout_.length(); ++row)
        paintRow(painter, row);
    if (const std::optional<Tip> tip = pointer_ ? tipAt(*pointer_) : std::nullopt)
        paintTip(painter, area, *pointer_, *tip);
}

void AddressCanvas::paintRow(QPainter& painter, int row) const {
    const Stretch visible{row * rowWidth(), (row + 1) * rowWidth()};
    const QRectF line = boxOf(visible, row);
    std::size_t segment = layout_.segmentFrom(visible.begin);
    paintText(painter, {16, line.top(), kAddressWidth - 18, line.height()},
              addressText(layout_.addressAt(segment, visible.begin)), Type::Code, colors().faint);
    painter.setClipRect(line.adjusted(-1, -2, 1, 2));
    for (; segment < map().segments.size() && layout_.placeOf(segment).begin < visible.end;
         ++segment) {
        paintRounded(painter, boxOf(layout_.placeOf(segment), row).adjusted(-1, -1, 1, 1), 2,
                     colors().window, faded(colors().freed, 0.6));
        layout_.visitRuns(segment, visible, [&](const auto& run) { paintRun(painter, run, row); });
    }
    paintMarks(painter, row);
    painter.setClipping(false);
}

void AddressCanvas::paintRun(QPainter& painter, const AddressLayout::Run& run, int row) const {
    const server::MappedBlock& block = *run.largest;
    const std::optional<server::Block>& picked = workspace_.selection.pick().block;
    const bool lit =
        std::ranges::binary_search(workspace_.selection.highlightedSites(), block.site) ||
        workspace_.relations.hasBlock(block.id);
    const bool passes =
        !answer_->passing || std::ranges::binary_search(*answer_->passing, block.id);
    const QColor color = !passes ? colors().border
                         : lit   ? colors().highlight
                                 : colorOfName(std::to_string(block.site));
    QRectF box = boxOf(run.place, row);
    if (box.width() > 8) box.adjust(0, 0, -1, 0);
    painter.fillRect(box, faded(color, std::max(run.cover, 0.45)));
    if (block.id == hovered_ || (picked && picked->id == block.id))
        paintRounded(painter, box.adjusted(-1, -1, 1, 1), 2, Qt::transparent, colors().text);
    const QRectF shown = box & boxOf({row * rowWidth(), (row + 1) * rowWidth()}, row);
    if (shown.width() < kLeastNamedWidth) return;
    // The rest of a block from the row above must not pass for another block.
    const QString size =
        (run.place.begin < row * rowWidth() - 1 ? "… " : "") + bytesText(block.range.size);
    const bool roomy = shown.width() > 2 * kLeastNamedWidth;
    paintText(painter, shown.adjusted(5, 0, -2, 0),
              dotted({size, roomy ? siteTitle(*workspace_.document.capture(), block.site) : ""}),
              Type::Caption, passes ? textColorOn(color) : colors().faint);
}

void AddressCanvas::paintMarks(QPainter& painter, int row) const {
    const QRectF line = boxOf({row * rowWidth(), (row + 1) * rowWidth()}, row);
    const server::AddressRange& hole = map().largestHole;
    if (const auto place = hole.size > 0 ? layout_.placeOf(hole) : std::nullopt) {
        const QRectF box = boxOf(*place, row);
        painter.fillRect(box, QBrush(faded(colors().accent, 0.4), Qt::BDiagPattern));
        const QString text = "Largest hole, " + bytesText(hole.size);
        const QRectF label(0, 0, textWidth(text, Type::Caption) + 10, kBarHeight - 4);
        if ((box & line).width() > label.width()) {
            const QRectF placed = label.translated((box & line).center() - label.center());
            paintRounded(painter, placed, 3, colors().window);
            paintText(painter, placed, text, Type::Caption, colors().accent, Qt::AlignHCenter);
        }
    }
    if (const auto place =
            event_ ? layout_.placeOf({event_->address, event_->size}) : std::nullopt) {
        painter.setPen(QPen(event_->isFree ? colors().danger : colors().text, 2,
                            event_->isFree ? Qt::DotLine : Qt::SolidLine));
        painter.setBrush(Qt::NoBrush);
        painter.drawRect(boxOf(*place, row));
    }
}

std::optional<Tip> AddressCanvas::tipAt(QPointF point) const {
    const std::optional<double> position = positionAt(point);
    if (!position) return std::nullopt;
    const std::size_t index = layout_.segmentFrom(*position);
    const server::Segment& segment = map().segments[index];
    const Tip::Line use{"Segment",
                        bytesText(segment.usedBytes) + " used of " + bytesText(segment.range.size)};
    if (const std::optional<AddressLayout::Run> run = runAt(point)) {
        const server::MappedBlock& block = *run->largest;
        return Tip{siteTitle(*workspace_.document.capture(), block.site),
                   {{"Size", exactBytesText(block.range.size)},
                    {"Address", addressText(block.range.address)},
                    use},
                   run->count == 1
                       ? QString()
                       : "One of " + countText(run->count) + " here. Ctrl+wheel zooms."};
    }
    const auto hole = std::ranges::upper_bound(segment.holes, layout_.addressAt(index, *position),
                                               {}, &server::AddressRange::end);
    if (hole == segment.holes.end()) return std::nullopt;
    return Tip{*hole == map().largestHole ? "The largest hole" : "A hole",
               {{"Size", exactBytesText(hole->size)}, {"Addresses", addressRangeText(*hole)}, use}};
}

}  // namespace tidemark::viewer
