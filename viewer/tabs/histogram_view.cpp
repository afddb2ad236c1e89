#include "viewer/tabs/histogram_view.hpp"

#include <QMouseEvent>
#include <QPainter>
#include <cmath>

#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr QMargins kChartMargins{36, 48, 4, 22};
constexpr double kWidestBin = 56;
constexpr double kEdgeLabelWidth = 58;

double partOfAll(std::uint64_t part, std::uint64_t all) {
    return all == 0 ? 0 : static_cast<double>(part) / static_cast<double>(all);
}

// The edges are powers of two, which need no decimals.
QString sizeEdgeText(std::uint64_t bytes) {
    return bytesText(bytes).replace(".00 ", " ").replace(".0 ", " ");
}

}  // namespace

BinChart::BinChart(QString title, std::function<QString(std::uint64_t)> edgeText)
    : title_(std::move(title)), edgeText_(std::move(edgeText)) {
    setAccessibleName(title_);
    setMouseTracking(true);
    setFocusPolicy(Qt::TabFocus);
}

void BinChart::setBins(std::vector<server::Bin> bins, bool estimate, QString note,
                       QString whenEmpty) {
    bins_ = std::move(bins);
    estimate_ = estimate;
    note_ = std::move(note);
    whenEmpty_ = std::move(whenEmpty);
    all_ = {};
    for (const server::Bin& bin : bins_) {
        all_.count += bin.count;
        all_.bytes += bin.bytes;
    }
    if (hovered_ >= bins_.size()) hovered_.reset();
    update();
}

QRectF BinChart::plot() const { return rect().marginsRemoved(kChartMargins); }

QRectF BinChart::columnOf(std::size_t bin) const {
    const QRectF area = plot();
    const double width = std::min(area.width() / static_cast<double>(bins_.size()), kWidestBin);
    return {area.left() + width * static_cast<double>(bin), area.top(), width, area.height()};
}

std::optional<std::size_t> BinChart::binAt(QPointF point) const {
    for (std::size_t bin = 0; bin < bins_.size(); ++bin) {
        if (columnOf(bin).contains(point)) return bin;
    }
    return std::nullopt;
}

QString BinChart::textOf(const server::Bin& bin) const {
    return QString("%1 to under %2: %3 in %4")
        .arg(edgeText_(bin.low), edgeText_(std::max(bin.high, bin.high + 1)),
             estimated(estimate_, bytesText(bin.bytes)),
             estimated(estimate_, counted(bin.count, "block")));
}

bool BinChart::event(QEvent* event) {
    if (event->type() == QEvent::Leave || event->type() == QEvent::FocusOut) {
        hovered_.reset();
        update();
    } else if (event->type() == QEvent::MouseMove || event->type() == QEvent::MouseButtonPress) {
        hovered_ = binAt(static_cast<QMouseEvent*>(event)->position());
        const bool clickable = onClicked && hovered_ && bins_[*hovered_].count > 0;
        setCursor(clickable ? Qt::PointingHandCursor : Qt::ArrowCursor);
        update();
        if (clickable && event->type() == QEvent::MouseButtonPress) onClicked(bins_[*hovered_]);
    }
    return QWidget::event(event);
}

void BinChart::keyPressEvent(QKeyEvent* event) {
    const bool right = event->key() == Qt::Key_Right;
    if (!bins_.empty() && (right || event->key() == Qt::Key_Left)) {
        hovered_ = hovered_ ? (*hovered_ + (right ? 1 : bins_.size() - 1)) % bins_.size() : 0;
        update();
    } else if (event->key() == Qt::Key_Return && onClicked && hovered_) {
        onClicked(bins_[*hovered_]);
    } else {
        QWidget::keyPressEvent(event);
    }
}

void BinChart::paintHeading(QPainter& painter) const {
    QRectF line(0, 2, width(), 20);
    line.setLeft(paintText(painter, line, title_, Type::Small,
                           hasFocus() ? colors().accent : colors().text) +
                 14);
    for (const auto& [name, color] :
         {std::pair("Blocks", colors().accent), {"Bytes", colors().reserved}}) {
        paintRounded(painter, {line.left(), line.center().y() - 4, 8, 8}, 2, color);
        line.setLeft(line.left() + 13);
        line.setLeft(line.left() + paintText(painter, line, name, Type::Caption, colors().muted) +
                     10);
    }
    paintText(painter, QRectF(0, 21, width(), 18), hovered_ ? textOf(bins_[*hovered_]) : note_,
              Type::Caption, hovered_ ? colors().text : colors().faint);
}

void BinChart::paintAxes(QPainter& painter, double topShare) const {
    const QRectF area = plot();
    for (const double level : {0.0, 0.5, 1.0}) {
        const double y = std::round(area.bottom() - level * area.height());
        painter.fillRect(QRectF(area.left(), y, area.width(), 1),
                         level == 0 ? colors().border : colors().grid);
        paintText(painter, {0, y - 8, area.left() - 5, 16},
                  QString("%1%").arg(qRound(100 * level * topShare)), Type::Caption, colors().faint,
                  Qt::AlignRight);
    }
    const auto stride = static_cast<std::size_t>(std::ceil(kEdgeLabelWidth / columnOf(0).width()));
    for (std::size_t bin = 0; bin < bins_.size(); bin += stride) {
        const double x = std::round(columnOf(bin).left());
        const QString text = edgeText_(bins_[bin].low);
        if (x + textWidth(text, Type::Caption) + 4 > width()) break;
        painter.fillRect(QRectF(x, area.bottom(), 1, 8), colors().border);
        paintText(painter, {x + 4, area.bottom() + 3, kEdgeLabelWidth, 16}, text, Type::Caption,
                  colors().faint);
    }
}

void BinChart::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    paintHeading(painter);
    if (bins_.empty()) {
        paintText(painter, plot(), whenEmpty_, Type::Small, colors().muted, Qt::AlignHCenter);
        return;
    }
    double topShare = 0.1;
    for (const server::Bin& bin : bins_) {
        topShare = std::max(
            {topShare, partOfAll(bin.count, all_.count), partOfAll(bin.bytes, all_.bytes)});
    }
    topShare = std::ceil(topShare * 10) / 10;
    if (hovered_) painter.fillRect(columnOf(*hovered_), colors().grid);
    paintAxes(painter, topShare);
    for (std::size_t index = 0; index < bins_.size(); ++index) {
        const QRectF column = columnOf(index);
        const double width = column.width() * 0.38;
        const auto paintBar = [&](double left, double share, const QColor& color) {
            if (share <= 0) return;
            const double height = std::max(column.height() * share / topShare, 1.5);
            paintRounded(painter, {left, column.bottom() - height, width, height}, 1.5, color);
        };
        paintBar(column.center().x() - width, partOfAll(bins_[index].count, all_.count),
                 colors().accent);
        paintBar(column.center().x(), partOfAll(bins_[index].bytes, all_.bytes), colors().reserved);
    }
}

HistogramView::HistogramView(Lens& lens)
    : sizes_(new BinChart("Sizes", sizeEdgeText)),
      lifetimes_(new BinChart("Lifetimes", [](std::uint64_t nanoseconds) {
          return durationText(static_cast<server::Time>(nanoseconds));
      })) {
    sizes_->onClicked = [&lens](const server::Bin& bin) {
        server::Filter filter = lens.filter();
        filter.minSize = bin.low;
        filter.maxSize = bin.high;
        lens.setFilter(filter);
    };
    QBoxLayout* layout = row(this, {16, 2, 14, 4}, 28);
    layout->addWidget(sizes_, 1);
    layout->addWidget(lifetimes_, 1);
    setFocusProxy(sizes_);
}

void HistogramView::setHistograms(const server::Histograms& histograms, bool estimate,
                                  const QString& whenEmpty) {
    const bool any = !histograms.sizes.empty();
    const QString unfreed =
        "Without " + estimated(estimate, counted(histograms.unfreedCount, "block")) + " not freed";
    sizes_->setBins(histograms.sizes, estimate, any ? "Click a size to filter by it" : "",
                    whenEmpty);
    lifetimes_->setBins(histograms.lifetimes, estimate,
                        histograms.unfreedCount > 0 && !histograms.lifetimes.empty() ? unfreed : "",
                        any ? "None of these blocks was freed." : "");
}

}  // namespace tidemark::viewer
