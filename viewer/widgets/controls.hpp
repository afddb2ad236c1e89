// The small parts that pages are made of.
#pragma once

#include <QBoxLayout>
#include <QLabel>
#include <QToolButton>

#include "viewer/widgets/theme.hpp"

class QAbstractScrollArea;

namespace tidemark::viewer {

// As viewer.qss names them.
enum class Tone { Normal, Muted, Faint, Live, Warning, Danger };

// Plain text only. Unless it wraps, what does not fit is cut and shown in a tooltip.
class Label : public QLabel {
public:
    explicit Label(const QString& text = {}, Type type = Type::Body, Tone tone = Tone::Normal);

    void setTone(Tone tone);
    // Hides the label while the text is empty.
    void showText(const QString& text);
    QSize minimumSizeHint() const override;

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    bool isCut() const;
};

Label* paragraph(const QString& text, Type type = Type::Small, Tone tone = Tone::Muted);
// `style` is a name in viewer.qss.
QToolButton* toolButton(const char* style = "");
QToolButton* actionButton(QAction* action, Qt::ToolButtonStyle look = Qt::ToolButtonIconOnly);
QWidget* styledBox(const char* style);
QWidget* verticalRule();
// Keeps room for the vertical scroll bar, so that nothing shifts when it comes or goes.
void reserveScrollBar(QAbstractScrollArea& area);
// Gives a widget of a class of our own the background that viewer.qss has for `style`.
void setStyleName(QWidget& widget, const char* style);
void setStyleProperty(QWidget& widget, const char* name, const QVariant& value);
// Makes Tab go through what `root` holds in the order in which it is laid out.
void chainTabOrder(QWidget& root);

QBoxLayout* row(QWidget* parent, QMargins margins = {}, int spacing = 0);
QBoxLayout* column(QWidget* parent, QMargins margins = {}, int spacing = 0);

// One line, cut to fit. Returns the width that it took.
double paintText(QPainter& painter, const QRectF& box, const QString& text, Type type,
                 const QColor& color, Qt::Alignment alignment = Qt::AlignLeft);
double textWidth(const QString& text, Type type);
// Behind a flat button that is under the pointer or has the focus.
void paintHover(QPainter& painter, const QWidget& button, double radius);
void paintRounded(QPainter& painter, const QRectF& box, double radius, const QColor& fill,
                  const QColor& outline = Qt::transparent);

}  // namespace tidemark::viewer
