#include "viewer/timeline/job_track.hpp"

#include <numeric>

#include "server/analysis/caveats.hpp"
#include "viewer/widgets/theme.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

using server::JobMemory;

constexpr std::size_t kMostInLegend = 8;
constexpr double kProcessOpacity = 0.42;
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
                             colorOfMember(peers.colorOf(job.members[i]))});
    }
    if (shares.size() > kMostInLegend)
        tip.facts.push_back({"Not listed", countText(shares.size() - kMostInLegend) + " smaller"});
}

// Nothing if every process with any blocks is open.
std::optional<Legend> undrawnLegend(const Peers& peers) {
    const JobFactsPtr facts = peers.facts();
    const server::ProcessList& list = *facts->list;
    std::vector<bool> isOpen(list.size());
    for (const server::JobMember& member : peers.job().members)
        if (const auto place = peers.placeOf(member)) isOpen[*place] = true;
    std::size_t count = 0;
    std::uint64_t highest = 0;
    for (std::size_t place = 0; place < list.size(); ++place) {
        if (isOpen[place] || list[place].row.peakBytes == 0) continue;
        ++count;
        highest = std::max(highest, list[place].row.peakBytes);
    }
    if (count == 0) return std::nullopt;
    return Legend{.text = countText(count) + " more, not drawn",
                  .note = "The graph leaves out " + displayText(server::formatProcesses(count)) +
                          ", with peaks of up to " + bytesText(highest) +
                          ". The job's peak and its lists count them. Click one in the tab "
                          "Processes to draw it."};
}

}  // namespace

JobSumTrack::JobSumTrack(const TrackContext& context, JobMemory memory)
    : Track(context),
      memory_(memory),
      sumRunner_(document()),
      peakRunner_(document(), kJobPeakRest) {}

QString JobSumTrack::title() const { return titled("Whole job", memory_); }

int JobSumTrack::height() const {
    constexpr int kLeastHeight = 80;
    const Peers& peers = workspace().peers;
    if (!peers.facts()) return kLeastHeight;
    const std::size_t processes = peers.facts()->list->size();
    const std::size_t lines =
        processes <= OpenJob::kColored ? processes + 1 : OpenJob::kColored + 2;
    return std::max(kLeastHeight, heightOfHeader(lines));
}

// In the order of the bands. The pid comes first, since long names are cut and many are alike.
std::vector<Legend> JobSumTrack::processLegend() const {
    Peers& peers = workspace().peers;
    std::vector<Legend> lines;
    std::size_t smaller = 0;
    for (const server::JobMember& member : peers.job().members) {
        const std::optional<std::size_t> color = peers.colorOf(member);
        if (!color) {
            ++smaller;
            continue;
        }
        const server::Overview& overview = server::overviewOf(*member.capture);
        const auto place = peers.placeOf(member);
        const bool isShown = &member == &peers.shown();
        Legend line{.text = QString("%1 ").arg(overview.process.pid) +
                            displayText(place ? (*peers.facts()->list)[*place].row.name
                                              : overview.programName()),
                    .swatch = colorOfSeries(*color),
                    .note = peers.nameOf(member) + " has a peak of " +
                            sizeText(overview.total.peakBytes, isRough(member, memory_)) +
                            (isShown ? ". The tracks below are about this process."
                                     : ". Click to show it in detail.")};
        if (!isShown) line.onClick = [&peers, given = member.given] { peers.requestShow(given); };
        lines.insert(lines.begin(), std::move(line));
    }
    if (smaller != 0)
        lines.insert(lines.begin(), {countText(smaller) + " smaller", colors().freed});
    if (std::optional<Legend> undrawn = undrawnLegend(peers)) lines.push_back(std::move(*undrawn));
    if (!workspace().lens.filter().empty()) lines.insert(lines.begin(), {"Not filtered"});
    return lines;
}

std::vector<Legend> JobSumTrack::legend() {
    if (workspace().peers.facts()) return processLegend();
    const server::Job& job = workspace().peers.job();
    Legend sum{"Sum of " + countText(job.members.size()), colors().accent};
    for (const std::string& caveat : job.caveats) sum.note += displayText(caveat) + ' ';
    if (workspace().lens.filter().empty()) return {sum};
    return {sum, {"Not filtered"}};
}

// `bands` has one for each member, or else none.
JobSumTrack::Sum JobSumTrack::stack(const server::Job& job, std::vector<Band> bands,
                                    JobMemory memory, const server::Viewport& view,
                                    const std::stop_token& stop) {
    if (bands.empty()) return {server::combinedCurve(job, memory, view, stop)};
    Sum sum{server::Curve(std::max(view.columns, 0))};
    const auto lay = [&](Band band, const server::Job& part) {
        band.own = server::combinedCurve(part, memory, view, stop);
        band.top.resize(sum.curve.size());
        for (std::size_t i = 0; i < band.own.size(); ++i) {
            if (!band.own[i].known) continue;
            const double top = sum.curve[i].max + band.own[i].max;
            band.top[i] = sum.curve[i] = {true, top, top, sum.curve[i].last + band.own[i].last};
        }
        sum.bands.insert(sum.bands.begin(), std::move(band));
    };
    server::Job rest{{}, job.startUnixNs, job.end};
    for (std::size_t i = 0; i < bands.size(); ++i) {
        if (bands[i].color)
            lay(std::move(bands[i]), {{job.members[i]}, job.startUnixNs, job.end});
        else
            rest.members.push_back(job.members[i]);
    }
    if (!rest.members.empty()) lay({.name = countText(rest.members.size()) + " smaller"}, rest);
    return sum;
}

void JobSumTrack::query(const TrackRequest& request, Urgency urgency) {
    const Peers& peers = workspace().peers;
    std::vector<Band> bands;
    if (peers.facts()) {
        for (const server::JobMember& member : peers.job().members)
            bands.push_back({peers.colorOf(member), peers.nameOf(member)});
    }
    fetch(sumRunner_, urgency, request.view, sum_,
          [job = peers.job(), bands, memory = memory_, view = peers.jobView(request.view)](
              const server::Capture&, const server::Viewport&, const std::stop_token& stop) {
              return stack(job, bands, memory, view, stop);
          });
    findPeak(request, urgency);
}

void JobSumTrack::findPeak(const TrackRequest& request, Urgency urgency) {
    const Peers& peers = workspace().peers;
    // The job's own peak counts the processes that are not open too.
    if (const JobFactsPtr facts = peers.facts(); facts && memory_ == JobMemory::Total) {
        peakRunner_.cancel();
        if (!facts->summary) return;
        const server::CombinedPeak& whole = facts->summary->peak;
        peak_ = {whole.bytes, whole.time - peers.origin(), {}, whole.upperBound, whole.sumOfPeaks};
        for (const server::JobMember& member : peers.job().members) {
            const auto place = peers.placeOf(member);
            peak_.shares.push_back(place ? whole.shares[*place] : 0);
        }
        return;
    }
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
server::Curve JobSumTrack::capped(server::Curve curve) const {
    if (peak_.bytes == 0 && workspace().peers.facts()) return curve;
    for (server::CurveColumn& column : curve) {
        const double most = std::max(static_cast<double>(peak_.upperBound), column.last);
        column.max = std::min(column.max, most);
        column.min = std::min(column.min, most);
    }
    return curve;
}

ValueScale JobSumTrack::valueScale(const Plot& plot) const {
    const double peak = sum_.view.range.contains(peak_.time) ? static_cast<double>(peak_.bytes) : 0;
    return byteScale(plot, std::max(highestOf(capped(sum_.value.curve)), peak));
}

Badge JobSumTrack::peak(const Plot& plot) const {
    if (peak_.bytes == 0) return {};
    const QString size = sizeText(peak_.bytes, isRough(workspace().peers.job(), memory_));
    const QString name = workspace().peers.facts() ? "Peak of the job " : "Combined peak ";
    const bool isBound = bytesText(peak_.upperBound) != bytesText(peak_.bytes);
    return {plot, peak_.time, valueScale(plot).yOf(static_cast<double>(peak_.bytes)),
            name + (isBound ? "≥ " : "") + size};
}

void JobSumTrack::paint(QPainter& painter, const Plot& plot) const {
    const ValueScale values = valueScale(plot);
    paintByteGrid(painter, plot, values);
    if (sum_.value.bands.empty())
        paintCurve(painter, plot.scale, values, sum_.view, capped(sum_.value.curve),
                   {colors().accent, 0.16});
    for (const Band& band : sum_.value.bands)
        paintCurve(painter, plot.scale, values, sum_.view, capped(band.top),
                   {colorOfMember(band.color), kProcessOpacity, true});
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
    const server::CurveColumn* column =
        columnAt(plot.scale, sum_.view, sum_.value.curve, point.x());
    if (!column) return std::nullopt;
    const char* const whose = sum_.value.bands.empty() ? "Live in all" : "Live in those drawn";
    Tip tip{title(), {{whose, exactSizeText(wholeBytes(column->last), rough)}}};
    for (const Band& band : sum_.value.bands) {
        if (const auto* own = columnAt(plot.scale, sum_.view, band.own, point.x()))
            tip.facts.push_back(
                {band.name, sizeText(wholeBytes(own->last), rough), colorOfMember(band.color)});
    }
    return tip;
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
                         .swatch = colorOfMember(workspace().peers.colorOf(member)),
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
    const Peers& peers = workspace().peers;
    paintByteGrid(painter, plot, values);
    for (const bool shown : {false, true}) {
        for (std::size_t i = 0; i < count(); ++i) {
            if (!showing(i) != shown) continue;
            paintCurve(painter, plot.scale, values, members_.view, members_.value.curves[i],
                       {colorOfMember(peers.colorOf(peers.job().members[i])), shown ? 0.1 : 0});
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
