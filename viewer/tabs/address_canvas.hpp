// Draws an address map in rows, like a page of text.
#pragma once

#include <QAbstractScrollArea>

#include "viewer/state/workspace.hpp"
#include "viewer/tabs/address_layout.hpp"
#include "viewer/widgets/tip.hpp"

namespace tidemark::viewer {

struct MapAnswer {
    server::AddressMap map;
    std::optional<std::vector<server::BlockId>> passing;  // the filter, if there is one; sorted
};

class AddressCanvas : public QAbstractScrollArea {
public:
    explicit AddressCanvas(Workspace& workspace);

    // Each is given 0 for no block.
    std::function<void(server::BlockId)> onHovered;
    std::function<void(server::BlockId)> onClicked;
    std::function<void(bool later)> onStep;

    // `placeholder` is shown if it has no segments.
    void setMap(std::shared_ptr<const MapAnswer> answer, const QString& placeholder);
    const server::AddressMap& map() const { return answer_->map; }
    // The allocation or free that the user has stepped to.
    void setEvent(const std::optional<server::PoolEvent>& event);
    // In the viewport.
    std::optional<QPointF> pointOf(std::uint64_t address) const;
    std::optional<Tip> tipAt(QPointF point) const;

protected:
    bool viewportEvent(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    using Stretch = AddressLayout::Stretch;

    void layOut();
    void point(std::optional<QPointF> pointer);
    double rowWidth() const;
    QRectF boxOf(Stretch stretch, int row) const;
    std::optional<double> positionAt(QPointF point) const;
    std::optional<AddressLayout::Run> runAt(QPointF point) const;
    void paintRow(QPainter& painter, int row) const;
    void paintRun(QPainter& painter, const AddressLayout::Run& run, int row) const;
    void paintMarks(QPainter& painter, int row) const;

    Workspace& workspace_;
    std::shared_ptr<const MapAnswer> answer_ = std::make_shared<MapAnswer>();
    QString placeholder_;
    AddressLayout layout_;
    std::optional<server::PoolEvent> event_;
    std::optional<QPointF> pointer_;
    server::BlockId hovered_ = 0;
    double zoom_ = 1;
};

}  // namespace tidemark::viewer
