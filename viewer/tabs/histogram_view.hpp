// The sizes and the lifetimes of blocks, side by side. A click on a size filters by it.
#pragma once

#include <QWidget>

#include "server/query/histograms.hpp"
#include "viewer/state/lens.hpp"

namespace tidemark::viewer {

// Each bin has two bars: its share of the blocks, and of the bytes.
class BinChart : public QWidget {
public:
    BinChart(QString title, std::function<QString(std::uint64_t)> edgeText);

    std::function<void(const server::Bin&)> onClicked;

    void setBins(std::vector<server::Bin> bins, bool estimate, QString note, QString whenEmpty);
    const std::vector<server::Bin>& bins() const { return bins_; }
    QRectF columnOf(std::size_t bin) const;

protected:
    bool event(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    QRectF plot() const;
    std::optional<std::size_t> binAt(QPointF point) const;
    QString textOf(const server::Bin& bin) const;
    void paintHeading(QPainter& painter) const;
    void paintAxes(QPainter& painter, double topShare) const;

    QString title_;
    std::function<QString(std::uint64_t)> edgeText_;
    std::vector<server::Bin> bins_;
    server::Bin all_;
    bool estimate_ = false;
    QString note_;
    QString whenEmpty_;
    std::optional<std::size_t> hovered_;
};

class HistogramView : public QWidget {
public:
    explicit HistogramView(Lens& lens);

    void setHistograms(const server::Histograms& histograms, bool estimate,
                       const QString& whenEmpty);

private:
    BinChart* sizes_;
    BinChart* lifetimes_;
};

}  // namespace tidemark::viewer
