#include "viewer/widgets/controls.hpp"

#include <QAbstractScrollArea>
#include <QEvent>
#include <QPainter>
#include <QScrollBar>
#include <QStyle>
#include <array>

#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

QBoxLayout* boxLayout(QBoxLayout::Direction direction, QWidget* parent, QMargins margins,
                      int spacing) {
    auto* layout = new QBoxLayout(direction, parent);
    layout->setContentsMargins(margins);
    layout->setSpacing(spacing);
    return layout;
}

}  // namespace

Label::Label(const QString& text, Type type, Tone tone) {
    setTextFormat(Qt::PlainText);
    setText(text);
    setFont(fontOf(type));
    setTone(tone);
}

void Label::setTone(Tone tone) {
    static constexpr std::array kNames{"normal", "muted", "faint", "live", "warning", "danger"};
    setStyleProperty(*this, "tone", kNames.at(static_cast<std::size_t>(tone)));
}

void Label::showText(const QString& text) {
    setText(text);
    setVisible(!text.isEmpty());
}

QSize Label::minimumSizeHint() const {
    const QSize hint = QLabel::minimumSizeHint();
    return wordWrap() ? hint : QSize(0, hint.height());
}

bool Label::isCut() const { return !wordWrap() && sizeHint().width() > width(); }

bool Label::event(QEvent* event) {
    if (event->type() == QEvent::ToolTip && (isCut() || toolTip() == plainTooltip(text()))) {
        setToolTip(isCut() ? plainTooltip(text()) : QString());
    }
    return QLabel::event(event);
}

void Label::paintEvent(QPaintEvent* event) {
    if (!isCut()) {
        QLabel::paintEvent(event);
        return;
    }
    QPainter painter(this);
    painter.drawText(contentsRect(), static_cast<int>(alignment()),
                     fontMetrics().elidedText(text(), Qt::ElideRight, contentsRect().width()));
}

Label* paragraph(const QString& text, Type type, Tone tone) {
    auto* label = new Label(text, type, tone);
    label->setWordWrap(true);
    return label;
}

QToolButton* toolButton(const char* style) {
    auto* button = new QToolButton;
    button->setObjectName(style);
    button->setFocusPolicy(Qt::TabFocus);
    button->setIconSize({16, 16});
    return button;
}

QToolButton* actionButton(QAction* action, Qt::ToolButtonStyle look) {
    QToolButton* button = toolButton();
    button->setDefaultAction(action);
    button->setToolButtonStyle(look);
    if (look == Qt::ToolButtonTextBesideIcon) button->setIconSize({20, 16});
    return button;
}

QWidget* styledBox(const char* style) {
    auto* box = new QWidget;
    setStyleName(*box, style);
    return box;
}

QWidget* verticalRule() {
    QWidget* rule = styledBox("rule");
    rule->setFixedSize(1, 24);
    return rule;
}

void reserveScrollBar(QAbstractScrollArea& area) {
    area.setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    QScrollBar* bar = area.verticalScrollBar();
    bar->setEnabled(false);
    QObject::connect(bar, &QScrollBar::rangeChanged, bar,
                     [bar](int, int most) { bar->setEnabled(most > 0); });
}

void setStyleName(QWidget& widget, const char* style) {
    widget.setObjectName(style);
    widget.setAttribute(Qt::WA_StyledBackground);
}

void setStyleProperty(QWidget& widget, const char* name, const QVariant& value) {
    if (widget.property(name) == value) return;
    widget.setProperty(name, value);
    if (!widget.testAttribute(Qt::WA_WState_Polished)) return;
    widget.style()->unpolish(&widget);
    widget.style()->polish(&widget);
    widget.update();
}

void chainTabOrder(QWidget& root) {
    QWidget* previous = &root;
    for (QWidget* part : root.findChildren<QWidget*>()) {
        if ((part->focusPolicy() & Qt::TabFocus) != 0 && !part->focusProxy() &&
            part->window() == root.window())
            QWidget::setTabOrder(std::exchange(previous, part), part);
    }
}

QBoxLayout* row(QWidget* parent, QMargins margins, int spacing) {
    return boxLayout(QBoxLayout::LeftToRight, parent, margins, spacing);
}

QBoxLayout* column(QWidget* parent, QMargins margins, int spacing) {
    return boxLayout(QBoxLayout::TopToBottom, parent, margins, spacing);
}

double paintText(QPainter& painter, const QRectF& box, const QString& text, Type type,
                 const QColor& color, Qt::Alignment alignment) {
    if (text.isEmpty() || box.width() <= 0) return 0;
    painter.setFont(fontOf(type));
    painter.setPen(color);
    const QString cut = QFontMetricsF(painter.font()).elidedText(text, Qt::ElideRight, box.width());
    QRectF taken;
    painter.drawText(box, static_cast<int>(alignment | Qt::AlignVCenter) | Qt::TextSingleLine, cut,
                     &taken);
    return taken.width();
}

double textWidth(const QString& text, Type type) {
    return std::ceil(QFontMetricsF(fontOf(type)).horizontalAdvance(text)) + 1;
}

void paintHover(QPainter& painter, const QWidget& button, double radius) {
    if (!button.underMouse() && !button.hasFocus()) return;
    paintRounded(painter, button.rect(), radius, colors().raised,
                 button.hasFocus() ? colors().accent : Qt::transparent);
}

void paintRounded(QPainter& painter, const QRectF& box, double radius, const QColor& fill,
                  const QColor& outline) {
    const bool outlined = outline.alpha() > 0;
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(outlined ? QPen(outline, 1) : QPen(Qt::NoPen));
    painter.setBrush(fill);
    painter.drawRoundedRect(outlined ? box.adjusted(0.5, 0.5, -0.5, -0.5) : box, radius, radius);
    painter.restore();
}

}  // namespace tidemark::viewer
