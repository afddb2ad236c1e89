#include "viewer/widgets/icons.hpp"

#include <QBuffer>
#include <QIconEngine>
#include <QImageReader>
#include <QPainter>
#include <QPixmapCache>

namespace tidemark::viewer {
namespace {

// SVG path data on a grid of 16 by 16.
const char* outlineOf(Icon icon) {
    switch (icon) {
        case Icon::Back: return "M13 8H3M7.5 3.5L3 8l4.5 4.5";
        case Icon::Open: return "M1.5 3.5v9q0 1 1 1h11q1 0 1-1v-7q0-1-1-1H8l-2-2H2.5q-1 0-1 1z";
        case Icon::Save: return "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 11v1.5q0 1 1 1h9q1 0 1-1V11";
        case Icon::Pause: return "M4.5 3.5h1v9h-1zM10.5 3.5h1v9h-1z";
        case Icon::Play: return "M4.5 2.8v10.4L13 8z";
        case Icon::Stop: return "M4.5 3.5h7q1 0 1 1v7q0 1-1 1h-7q-1 0-1-1v-7q0-1 1-1z";
        case Icon::Reconnect: return "M13.3 9.5A5.5 5.5 0 1 1 12.9 5.5M13.5 2v3.5H10";
        case Icon::Menu: return "M2.5 3.5h11M2.5 8h11M2.5 12.5h11";
        case Icon::Search: return "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 1 1 9 0zM10.5 10.5l3 3";
        case Icon::Filter: return "M2.5 4h11M4.5 8h7M6.5 12h3";
        case Icon::Close: return "M4.5 4.5l7 7M11.5 4.5l-7 7";
        case Icon::Enlarge: return "M5 5.5l3-3 3 3M5 10.5l3 3 3-3";
        case Icon::Left: return "M10 4L6 8l4 4";
        case Icon::Up: return "M4 10l4-4 4 4";
        case Icon::Down: return "M4 6l4 4 4-4";
        case Icon::Right: return "M6 4l4 4-4 4";
        case Icon::Plus: return "M8 3v10M3 8h10";
        case Icon::Minus: return "M3 8h10";
        case Icon::Fit: return "M1.5 3.5v9M14.5 3.5v9M4 8h8M6 6L4 8l2 2M10 6l2 2-2 2";
        case Icon::Panel:
            return "M2.5 2.5h11q1 0 1 1v9q0 1-1 1h-11q-1 0-1-1v-9q0-1 1-1zM10.5 2.5v11";
        case Icon::Warning: return "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.2";
        case Icon::File: return "M9.5 1.5h-5q-1 0-1 1v11q0 1 1 1h8q1 0 1-1v-8zM9.5 1.5v4h4";
        case Icon::Scan:
            return "M2 5V3q0-1 1-1h2M11 2h2q1 0 1 1v2M14 11v2q0 1-1 1h-2M5 14H3q-1 0-1-1v-2M4.5 "
                   "8h7";
        case Icon::Pulse: return "M1.5 8.5h3l2-5.5 3 10 2-4.5h3";
    }
    return "";
}

QPixmap render(Icon icon, QSize size, const QColor& color) {
    QByteArray svg = QString(
                         "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><path d='%1' "
                         "fill='none' stroke='%2' stroke-width='1.3' stroke-linecap='round' "
                         "stroke-linejoin='round'/></svg>")
                         .arg(outlineOf(icon), color.name())
                         .toUtf8();
    const QString key = QString::number(size.width()) + svg;
    QPixmap pixmap;
    if (!QPixmapCache::find(key, &pixmap)) {
        QBuffer buffer(&svg);
        QImageReader reader(&buffer, "svg");
        reader.setScaledSize(size);
        pixmap = QPixmap::fromImage(reader.read());
        QPixmapCache::insert(key, pixmap);
    }
    return pixmap;
}

// Looks its colour up when it is drawn, so that icons follow a change of theme.
class ThemedIcon : public QIconEngine {
public:
    ThemedIcon(Icon icon, QColor Colors::*color) : icon_(icon), color_(color) {}

    QIconEngine* clone() const override { return new ThemedIcon(icon_, color_); }

    void paint(QPainter* painter, const QRect& box, QIcon::Mode mode, QIcon::State) override {
        paintIcon(*painter, icon_, box, colorIn(mode));
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State) override {
        // A box that is wider than tall leaves room before a button's text.
        QPixmap padded(size);
        padded.fill(Qt::transparent);
        QPainter(&padded).drawPixmap(0, 0,
                                     render(icon_, {size.height(), size.height()}, colorIn(mode)));
        return padded;
    }

private:
    QColor colorIn(QIcon::Mode mode) const {
        return mode == QIcon::Disabled ? colors().freed : colors().*color_;
    }

    Icon icon_;
    QColor Colors::*color_;
};

}  // namespace

QIcon iconOf(Icon icon, QColor Colors::*color) { return QIcon(new ThemedIcon(icon, color)); }

void paintIcon(QPainter& painter, Icon icon, const QRect& box, const QColor& color) {
    painter.drawPixmap(box, render(icon, box.size() * painter.device()->devicePixelRatio(), color));
}

QIcon logo() { return QIcon(":/tidemark/tidemark.svg"); }

}  // namespace tidemark::viewer
