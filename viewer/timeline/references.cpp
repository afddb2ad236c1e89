#include "viewer/timeline/references.hpp"

#include "server/analysis/caveats.hpp"
#include "server/query/devices.hpp"
#include "viewer/widgets/theme.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

// How many times the graph's own height a line may lie at. A level line tells less by its shape.
constexpr double kCurveReach = 4;
constexpr double kCeilingReach = 1.5;

QString explainResident(const server::Capture& capture) {
    QString text = "Resident memory without code, files and shared memory.";
    for (const server::Caveat& caveat : server::caveatsOf(capture)) {
        if (caveat.kind == server::kResidentCaveat) text += ' ' + displayText(caveat.text);
    }
    return text;
}

}  // namespace

QString Reference::name() const {
    switch (kind) {
        case Kind::Unfiltered: return "Unfiltered";
        case Kind::Resident: return "Resident anon";
        case Kind::Driver: return "Used, by driver";
        case Kind::Limit: return "Limit";
        case Kind::Capacity: return "Capacity";
    }
    return {};
}

CurveLook Reference::look() const {
    if (kind == Kind::Unfiltered) return {colors().freed, 0.08};
    return {
        .color = isCeiling() ? colors().danger : colors().muted, .fillOpacity = 0, .dashed = true};
}

std::vector<Reference> findReferences(const server::Capture& capture, const GraphPlan& plan,
                                      bool filtered, const server::Viewport& view,
                                      const std::stop_token& stop) {
    using enum Reference::Kind;
    std::vector<Reference> references;
    const auto add = [&](Reference::Kind kind, server::Curve curve, const QString& explanation) {
        const double highest = highestOf(curve);
        if (highest > 0) references.push_back({kind, std::move(curve), highest, explanation});
    };
    if (filtered) {
        add(Unfiltered, server::memoryCurve(capture, plan.scope, view, stop),
            "The same graph without the filter.");
        return references;
    }
    for (const server::Gauge gauge : plan.gauges) {
        const bool limit = gauge == server::Gauge::Limit;
        add(limit ? Limit : Resident, server::gaugeCurve(capture, gauge, view, stop),
            limit ? kLimitExplanation : explainResident(capture));
    }
    if (plan.device) {
        using server::DeviceFigure;
        add(Driver, server::deviceCurve(capture, *plan.device, DeviceFigure::Used, view, stop),
            "What nvidia-smi shows, read now and then. Click the graph to see what it is made of.");
        add(Capacity, server::deviceCurve(capture, *plan.device, DeviceFigure::Total, view, stop),
            "All the memory that the device has.");
    }
    std::ranges::sort(references, {}, &Reference::kind);
    return references;
}

double scaleTop(double highest, const std::vector<Reference>& references,
                const std::set<Reference::Kind>& askedFor) {
    double top = highest;
    for (const Reference& reference : references) {
        const bool ceiling = reference.isCeiling();
        const bool near = reference.highest <= top * (ceiling ? kCeilingReach : kCurveReach);
        const bool alone = top == 0 && !ceiling;
        if (near || alone || askedFor.contains(reference.kind))
            top = std::max(top, reference.highest);
    }
    return top;
}

}  // namespace tidemark::viewer
