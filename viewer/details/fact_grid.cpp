#include "viewer/details/fact_grid.hpp"

#include <QHelpEvent>
#include <QPainter>

#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kLineHeight = 20;
constexpr double kLeastNameWidth = 66;

}  // namespace

void FactGrid::setFacts(const std::vector<Fact>& facts) {
    if (facts == facts_) return;
    facts_ = facts;
    setFixedHeight(facts.empty() ? 0 : boxes().back().bottom() + 1);
    update();
}

std::vector<QRect> FactGrid::boxes() const {
    std::vector<QRect> placed;
    int slot = 0;
    for (const Fact& fact : facts_) {
        if (fact.wide) slot += slot % 2;
        placed.emplace_back(slot % 2 * (width() / 2), slot / 2 * kLineHeight,
                            fact.wide ? width() : width() / 2, kLineHeight);
        slot += fact.wide ? 2 : 1;
    }
    return placed;
}

bool FactGrid::event(QEvent* event) {
    if (event->type() == QEvent::ToolTip) {
        setToolTip({});
        for (std::size_t i = 0; const QRect& box : boxes()) {
            const QString& value = facts_[i++].value;
            if (box.contains(static_cast<QHelpEvent*>(event)->pos()))
                setToolTip(plainTooltip(value));
        }
    }
    return QWidget::event(event);
}

void FactGrid::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    double nameWidth = kLeastNameWidth;
    for (const Fact& fact : facts_)
        nameWidth = std::max(nameWidth, textWidth(fact.name, Type::Small) + 10);
    nameWidth = std::min(nameWidth, width() * 0.45);
    for (std::size_t i = 0; const QRect& box : boxes()) {
        const Fact& fact = facts_[i++];
        paintText(painter, {box.topLeft(), QSizeF(nameWidth - 6, box.height())}, fact.name,
                  Type::Small, colors().faint);
        paintText(painter, QRectF(box).adjusted(nameWidth, 0, -6, 0), fact.value, Type::Small,
                  colors().text);
    }
}

}  // namespace tidemark::viewer
