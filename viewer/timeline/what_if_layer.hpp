// The curve that a graph would have had, had the picked finding been acted on.
#pragma once

#include "viewer/timeline/byte_axis.hpp"

namespace tidemark::server {
class WhatIfCurve;
}

namespace tidemark::viewer {

class WhatIfLayer {
public:
    WhatIfLayer(const TrackContext& context, server::Scope scope);

    void query(const server::Viewport& view, Urgency urgency);

    // Null unless the picked finding tells of this scope.
    const server::Saving* saving() const;
    const Answered<server::Curve>& curve() const { return curve_; }
    void paint(QPainter& painter, const Plot& plot, const ValueScale& values, bool filled) const;
    // On the new peak, while that is in view.
    Badge badge(const Plot& plot, const ValueScale& values) const;

private:
    void draw(Urgency urgency);

    const TrackContext& context_;
    server::Scope scope_;
    std::optional<PickedFinding> source_;
    std::shared_ptr<const server::WhatIfCurve> replayed_;
    server::Viewport view_;
    Answered<server::Curve> curve_;
    QueryRunner replayRunner_;
    QueryRunner drawRunner_;
};

}  // namespace tidemark::viewer
