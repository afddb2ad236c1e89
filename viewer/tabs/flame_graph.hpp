// A tree of holders as rows of boxes, each as wide as its share. The root is at the top.
#pragma once

#include <QAbstractScrollArea>

#include "viewer/tabs/branches.hpp"

namespace tidemark::viewer {

class FlameGraph : public QAbstractScrollArea {
public:
    struct Box {
        const server::TreeNode* node = nullptr;
        QRectF area;  // before scrolling
    };

    explicit FlameGraph(Selection& selection);

    std::function<void()> onZoomed;

    // The zoom stays, if its branch does.
    void setBranches(BranchesPtr branches, const QString& whenEmpty);
    // Those that are wide enough to be drawn.
    const std::vector<Box>& boxes() const { return boxes_; }

    bool zoomed() const { return !zooms_.empty(); }
    void back();
    void reset();

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    bool viewportEvent(QEvent* event) override;

private:
    const server::TreeNode& zoomedNode() const;
    void layOut();
    void followZoom();
    void zoomTo(const server::TreeNode& node);
    // The picked box, or else the one that is zoomed to.
    const Box& currentBox() const;
    void walk(int key);
    const server::TreeNode* nodeAt(QPointF point) const;
    QString tipOf(const server::TreeNode& node) const;
    void paintBox(QPainter& painter, const Box& box, bool aboveZoom) const;

    Selection& selection_;
    BranchesPtr branches_;
    QString whenEmpty_;
    std::vector<std::uint64_t> zooms_;  // the keys of branches, the current one last
    std::vector<Box> boxes_;
    std::uint32_t zoomDepth_ = 0;
    const server::TreeNode* hovered_ = nullptr;
};

}  // namespace tidemark::viewer
