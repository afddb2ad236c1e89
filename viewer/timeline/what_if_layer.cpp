#include "viewer/timeline/what_if_layer.hpp"

#include <QPainter>

#include "server/analysis/caveats.hpp"
#include "server/analysis/findings/what_if_curve.hpp"
#include "viewer/widgets/theme.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {

WhatIfLayer::WhatIfLayer(const TrackContext& context, server::Scope scope)
    : context_(context),
      scope_(scope),
      replayRunner_(context.workspace.document),
      drawRunner_(context.workspace.document) {}

const server::Saving* WhatIfLayer::saving() const {
    const std::optional<PickedFinding>& picked = context_.workspace.selection.pick().finding;
    if (!picked) return nullptr;
    const std::vector<server::Saving>& savings = picked->finding().savings;
    const auto found = std::ranges::find(savings, scope_, &server::Saving::scope);
    return found == savings.end() ? nullptr : &*found;
}

void WhatIfLayer::query(const server::Viewport& view, Urgency urgency) {
    view_ = view;
    const std::optional<PickedFinding>& picked = context_.workspace.selection.pick().finding;
    if (!saving() || !source_ || source_->finding().key != picked->finding().key) {
        replayRunner_.cancel();
        drawRunner_.cancel();
        source_.reset();
        replayed_.reset();
        curve_ = {};
    }
    if (!saving()) return;
    if (replayed_) draw(urgency);
    if (source_ && source_->findings == picked->findings) return;
    source_ = picked;
    replayRunner_.run(
        replayed_ ? Urgency::Live : Urgency::User,
        [source = *picked, scope = scope_](const server::CapturePtr&, const std::stop_token& stop) {
            return std::make_shared<const server::WhatIfCurve>(source.capture, *source.findings,
                                                               source.index, scope, stop);
        },
        [this](std::shared_ptr<const server::WhatIfCurve> replayed) {
            replayed_ = std::move(replayed);
            draw(Urgency::User);
        });
}

void WhatIfLayer::draw(Urgency urgency) {
    drawRunner_.run(
        urgency,
        [replayed = replayed_, view = view_](const server::CapturePtr&, const std::stop_token&) {
            return replayed->in(view);
        },
        [this, view = view_](server::Curve curve) {
            curve_ = {view, std::move(curve)};
            context_.repaint();
        });
}

void WhatIfLayer::paint(QPainter& painter, const Plot& plot, const ValueScale& values,
                        bool filled) const {
    if (!saving() || curve_.value.empty()) return;
    paintCurve(painter, plot.scale, values, curve_.view, curve_.value,
               {colors().live, filled ? 0.22 : 0, true});
    const auto peak = static_cast<double>(saving()->peakAfter);
    if (saving()->bytes() == 0 || peak > values.high) return;
    const double y = std::round(values.yOf(peak));
    painter.setPen(QPen(colors().live, 0, Qt::DotLine));
    painter.drawLine(QLineF(plot.area.left(), y, plot.area.right(), y));
}

Badge WhatIfLayer::badge(const Plot& plot, const ValueScale& values) const {
    if (!saving() || saving()->bytes() == 0) return {};
    const auto peak = static_cast<double>(saving()->peakAfter);
    const auto column = std::ranges::find_if(
        curve_.value, [peak](const server::CurveColumn& at) { return at.known && at.max >= peak; });
    if (column == curve_.value.end()) return {};
    const double x =
        plot.scale.xOfColumn(curve_.view, static_cast<double>(column - curve_.value.begin()) + 0.5);
    const bool estimate = server::isEstimate(context_.workspace.document.overview(), scope_);
    return {
        plot, plot.scale.timeAt(x), values.yOf(peak),
        QString("New peak %1 (−%2)")
            .arg(sizeText(saving()->peakAfter, estimate), sizeText(saving()->bytes(), estimate))};
}

}  // namespace tidemark::viewer
