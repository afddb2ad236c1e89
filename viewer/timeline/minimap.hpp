// The whole capture, with the part in view marked. Dragging that part moves the view; dragging
// elsewhere, or one of its edges, sets it.
#pragma once

#include <QWidget>

#include "viewer/timeline/curve_painter.hpp"

namespace tidemark::viewer {

class Minimap : public QWidget {
public:
    explicit Minimap(Workspace& workspace);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;

private:
    struct Drag {
        bool slides = false;
        server::Time anchor = 0;  // if it slides, from the view's start to the pointer
        double startX = 0;
        bool moved = false;
    };

    TimeScale scale() const;
    Drag dragFrom(double x) const;
    void query(Urgency urgency);

    Workspace& workspace_;
    Answered<server::Curve> curve_;
    std::optional<Drag> drag_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
