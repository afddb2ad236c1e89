#include "viewer/timeline/job_track.hpp"

#include <numeric>

#include "server/analysis/caveats.hpp"
#include "viewer/widgets/theme.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

using server::JobMemory;

constexpr std::size_t kMostInLegend = 8;
constexpr double kLineReach = 5;
constexpr std::chrono::milliseconds kJobPeakRest{500};

QString titled(const char* subject, JobMemory memory) {
    if (memory == JobMemory::Total) return subject;
    return dotted({subject, memory == JobMemory::Host ? "host" : "GPUs"});
}

bool isRough(const server::JobMember& member, JobMemory memory) {
    return memory != JobMemory::Devices && server::isEstimate(server::overviewOf(*member.capture));
}

bool isRough(const server::Job& job, JobMemory memory) {
    return std::ranges::any_of(job.members, [&](const auto& one) { return isRough(one, memory); });
}

// The members with the highest values, in their own order.
template <class Value>
std::vector<std::size_t> foremost(const std::vector<Value>& values) {
    std::vector<std::size_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return values[i]; });
    order.resize(std::min(order.size(), kMostInLegend));
    std::ranges::sort(order);
    return order;
}

void addShares(Tip& tip, const Peers& peers, JobMemory memory,
               const std::vector<std::uint64_t>& shares) {
    const server::Job& job = peers.job();
    if (shares.size() != job.members.size()) return;
    for (const std::size_t i : foremost(shares)) {
        tip.facts.push_back({peers.nameOf(job.members[i]),
                             sizeText(shares[i], isRough(job.members[i], memory)),
                             colorOfSeries(i)});
    }
    if (shares.size() > kMostInLegend)
        tip.facts.push_back({"Not listed", countText(shares.size() - kMostInLegend) + " smaller"});
}

}  // namespace

JobSumTrack::JobSumTrack(const TrackContext& context, JobMemory memory)
    : Track(context),
      memory_(memory),
      sumRunner_(document()),
      peakRunner_(document(), kJobPeakRest) {}

QString JobSumTrack::title() const { return titled("Whole job", memory_); }

std::vector<Legend> JobSumTrack::legend() {
    const server::Job& job = workspace().peers.job();
    Legend sum{"Sum of " + countText(job.members.size()), colors().accent};
    for (const std::string& caveat : job.caveats) sum.note += displayText(caveat) + ' ';
    if (workspace().lens.filter().empty()) return {sum};
    return {sum, {"Not filtered"}};
}

void JobSumTrack::query(const TrackRequest& request, Urgency urgency) {
    const Peers& peers = workspace().peers;
    fetch(sumRunner_, urgency, request.view, sum_,
          [job = peers.job(), memory = memory_, view = peers.jobView(request.view)](
              const server::Capture&, const server::Viewport&, const std::stop_token& stop) {
              return server::combinedCurve(job, memory, view, stop);
          });
    if (std::exchange(peakAsked_, request.peersRevision) == request.peersRevision) return;
    peakRunner_.run(
        urgency,
        [job = peers.job(), memory = memory_](const server::CapturePtr&,
                                              const std::stop_token& stop) {
            return server::findCombinedPeak(job, memory, stop);
        },
        [this, offset = peers.shown().offset](server::CombinedPeak found) {
            peak_ = std::move(found);
            peak_.time -= offset;
            context().repaint();
        });
}

// A column's highest sum is only a bound, which may lie above all that the job ever held.
server::Curve JobSumTrack::capped() const {
    server::Curve curve = sum_.value;
    for (server::CurveColumn& column : curve) {
        const double most = std::max(static_cast<double>(peak_.upperBound), column.last);
        column.max = std::min(column.max, most);
    }
    return curve;
}

Badge JobSumTrack::peak(const Plot& plot) const {
    if (peak_.bytes == 0) return {};
    const QString size = sizeText(peak_.bytes, isRough(workspace().peers.job(), memory_));
    return {plot, peak_.time,
            byteScale(plot, highestOf(capped())).yOf(static_cast<double>(peak_.bytes)),
            (peak_.upperBound > peak_.bytes ? "Combined peak ≥ " : "Combined peak ") + size};
}

void JobSumTrack::paint(QPainter& painter, const Plot& plot) const {
    const server::Curve curve = capped();
    const ValueScale values = byteScale(plot, highestOf(curve));
    paintByteGrid(painter, plot, values);
    paintCurve(painter, plot.scale, values, sum_.view, curve, {colors().accent, 0.16});
    paintByteLabels(painter, plot, values);
    peak(plot).paint(painter);
}

std::optional<Tip> JobSumTrack::tipAt(QPointF point, const Plot& plot) const {
    const server::Job& job = workspace().peers.job();
    const bool rough = isRough(job, memory_);
    if (peak(plot).box.contains(point)) {
        Tip tip{
            "The most that all held at one time",
            {{"Size", exactSizeText(peak_.bytes, rough)}, {"At", instantText(peak_.time, 1000)}},
            "Their own peaks add up to " + sizeText(peak_.sumOfPeaks, rough) + '.'};
        addShares(tip, workspace().peers, memory_, peak_.shares);
        return tip;
    }
    const server::CurveColumn* column = columnAt(plot.scale, sum_.view, sum_.value, point.x());
    if (!column) return std::nullopt;
    return Tip{title(), {{"Live in all", exactSizeText(wholeBytes(column->last), rough)}}};
}

std::optional<server::BlockSet> JobSumTrack::questionAt(QPointF point, const Plot& plot) const {
    const server::Time time =
        peak(plot).box.contains(point) ? peak_.time : plot.scale.timeAt(point.x());
    return server::BlockSet{server::BlockSet::Kind::LiveAtTime, {time, time}};
}

JobMembersTrack::JobMembersTrack(const TrackContext& context, JobMemory memory)
    : Track(context), memory_(memory), runner_(document()) {}

QString JobMembersTrack::title() const {
    if (!workspace().peers.together()) return titled("Each run", memory_);
    const bool ranks = document().overview().process.rank != protocol::kNoRank;
    return titled(ranks ? "Each rank" : "Each process", memory_);
}

int JobMembersTrack::height() const {
    const std::size_t members = workspace().peers.job().members.size();
    return std::max(92, heightOfHeader(std::min(members, kMostInLegend + 1) + 1));
}

std::size_t JobMembersTrack::count() const {
    const std::size_t answered = members_.value.curves.size();
    return answered == workspace().peers.job().members.size() ? answered : 0;
}

Action JobMembersTrack::showing(std::size_t member) const {
    Peers& peers = workspace().peers;
    const server::JobMember& wanted = peers.job().members[member];
    if (&peers.documentOf(wanted) == &document()) return {};
    return [&peers, given = wanted.given] { peers.requestShow(given); };
}

std::vector<Legend> JobMembersTrack::legend() {
    std::vector<Legend> lines;
    if (count() == 0) return lines;
    for (const std::size_t i : foremost(members_.value.highest)) {
        const server::JobMember& member = workspace().peers.job().members[i];
        const Action show = showing(i);
        const QString most =
            sizeText(wholeBytes(members_.value.highest[i]), isRough(member, memory_));
        lines.push_back({.text = dotted({workspace().peers.nameOf(member), show ? "" : "shown"}),
                         .swatch = colorOfSeries(i),
                         .note = "Up to " + most + " in view. " +
                                 (show ? "Click to show it in detail."
                                       : "The other tracks and the lists are about this one."),
                         .onClick = show});
    }
    if (count() > kMostInLegend) lines.push_back({countText(count() - kMostInLegend) + " smaller"});
    if (!workspace().lens.filter().empty()) lines.push_back({"Not filtered"});
    return lines;
}

void JobMembersTrack::query(const TrackRequest& request, Urgency urgency) {
    const Peers& peers = workspace().peers;
    fetch(runner_, urgency, request.view, members_,
          [job = peers.job(), memory = memory_, view = peers.jobView(request.view)](
              const server::Capture&, const server::Viewport&, const std::stop_token& stop) {
              Members members;
              for (const server::JobMember& member : job.members) {
                  const server::Job alone{{member}, job.startUnixNs, job.end};
                  members.curves.push_back(server::combinedCurve(alone, memory, view, stop));
                  members.highest.push_back(highestOf(members.curves.back()));
                  members.top = std::max(members.top, members.highest.back());
              }
              return members;
          });
}

void JobMembersTrack::paint(QPainter& painter, const Plot& plot) const {
    const ValueScale values = byteScale(plot, members_.value.top);
    paintByteGrid(painter, plot, values);
    for (const bool shown : {false, true}) {
        for (std::size_t i = 0; i < count(); ++i) {
            if (!showing(i) != shown) continue;
            paintCurve(painter, plot.scale, values, members_.view, members_.value.curves[i],
                       {colorOfSeries(i), shown ? 0.1 : 0});
        }
    }
    paintByteLabels(painter, plot, values);
}

std::optional<std::size_t> JobMembersTrack::memberAt(QPointF point, const Plot& plot) const {
    const ValueScale values = byteScale(plot, members_.value.top);
    std::optional<std::size_t> nearest;
    double least = kLineReach;
    for (std::size_t i = 0; i < count(); ++i) {
        const auto* column =
            columnAt(plot.scale, members_.view, members_.value.curves[i], point.x());
        const double distance = column ? std::abs(values.yOf(column->max) - point.y()) : least;
        if (distance < least) std::tie(nearest, least) = std::pair(i, distance);
    }
    return nearest;
}

std::optional<Tip> JobMembersTrack::tipAt(QPointF point, const Plot& plot) const {
    if (count() == 0) return std::nullopt;
    const Peers& peers = workspace().peers;
    std::vector<std::uint64_t> shares;
    for (const server::Curve& curve : members_.value.curves) {
        const server::CurveColumn* column = columnAt(plot.scale, members_.view, curve, point.x());
        shares.push_back(column ? wholeBytes(column->last) : 0);
    }
    Tip tip{title()};
    addShares(tip, peers, memory_, shares);
    if (const auto member = memberAt(point, plot); member && showing(*member))
        tip.note = "Click to show " + peers.nameOf(peers.job().members[*member]) + " in detail.";
    return tip;
}

Action JobMembersTrack::actionAt(QPointF point, const Plot& plot) {
    const std::optional<std::size_t> member = memberAt(point, plot);
    return member ? showing(*member) : Action();
}

}  // namespace tidemark::viewer
