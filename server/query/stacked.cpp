// One walk finds the groups that hold most in view, and a second draws them.
#include "server/query/stacked.hpp"

#include <numeric>
#include <set>

#include "server/base/hash.hpp"
#include "server/query/band_walk.hpp"
#include "server/query/curve_painter.hpp"
#include "server/query/groups.hpp"
#include "server/query/stages.hpp"

namespace tidemark::server {
namespace {

class Maxima final : public BandWatcher {
public:
    explicit Maxima(std::size_t bands) : most_(bands + 1) {}

    void allChanged(Time /*time*/, Bytes bytes) override {
        for (std::size_t band = 0; band < bytes.size(); ++band)
            most_[band] = std::max(most_[band], bytes[band]);
    }
    void twoChanged(Time /*time*/, Bytes bytes, BandIndex one, BandIndex other) override {
        most_[one] = std::max(most_[one], bytes[one]);
        most_[other] = std::max(most_[other], bytes[other]);
    }

    std::vector<BandIndex> largest(std::size_t limit) const {
        std::vector<BandIndex> bands;
        for (BandIndex band = 1; band < most_.size(); ++band)
            if (most_[band] > 0) bands.push_back(band);
        std::ranges::stable_sort(bands, std::greater(),
                                 [&](BandIndex band) { return most_[band]; });
        bands.resize(std::min(bands.size(), limit));
        return bands;
    }

private:
    std::vector<std::int64_t> most_;
};

// Keeps the total, and each column's bands at its highest.
class BandPainter final : public BandWatcher {
public:
    BandPainter(const Columns& columns, std::size_t bands)
        : columns_(columns), total_(columns), now_(bands + 1), splits_(columns.count()) {}

    void allChanged(Time time, Bytes bytes) override {
        moveTo(time);
        for (BandIndex band = 1; band < bytes.size(); ++band) set(band, bytes[band]);
        paint(time);
    }
    void twoChanged(Time time, Bytes bytes, BandIndex one, BandIndex other) override {
        moveTo(time);
        if (one != 0) set(one, bytes[one]);
        if (other != 0) set(other, bytes[other]);
        paint(time);
    }

    // The last band is the rest. Where one is negative, others have too much: they give it up in
    // the reverse of `order`.
    StackedCurves finish(const Capture& capture, const std::vector<BandIndex>& order) {
        moveTo(Block::kAlive);
        StackedCurves curves{total_.finish(capture, capture.blindSpots)};
        curves.bands.assign(order.size(), {{}, std::vector<double>(splits_.size())});
        for (std::size_t column = 0; column < splits_.size(); ++column) {
            double left = curves.total[column].max;
            for (const BandIndex band : order)
                left -= curves.bands[band - 1].bytes[column] =
                    std::clamp(splits_[column][band], 0.0, left);
        }
        curves.rest = std::move(curves.bands.back().bytes);
        curves.bands.pop_back();
        return curves;
    }

private:
    void set(BandIndex band, std::int64_t bytes) {
        sum_ += static_cast<double>(bytes) - std::exchange(now_[band], static_cast<double>(bytes));
    }

    void moveTo(Time time) {
        for (const int last = columns_.of(time); column_ < last;) {
            highest_ = sum_;
            if (++column_ < columns_.count()) splits_[column_] = now_;
        }
    }

    void paint(Time time) {
        total_.add(Sample{time, std::max(sum_, 0.0)});
        if (sum_ <= highest_ || column_ < 0 || column_ == columns_.count()) return;
        highest_ = sum_;
        splits_[column_] = now_;
    }

    const Columns& columns_;
    CurvePainter total_;
    std::vector<double> now_;  // by band
    double sum_ = 0;
    double highest_ = 0;
    int column_ = -1;
    std::vector<std::vector<double>> splits_;  // by column
};

// Last come the bands that may hold the rest of a child block which spans several parents: those
// with sites of a lender's pool, and then of its kind too.
std::vector<BandIndex> byLikenessToLenders(const Catalog& catalog, const Banding& banding) {
    std::map<PoolId, std::set<TextIndex>> lenders;
    for (SiteIndex site = 1; site < banding.bySite.size() && banding.bands > 1; ++site)
        if (const SiteIndex container = catalog.sites[site].container; container != 0)
            lenders[catalog.sites[container].pool].insert(catalog.sites[container].kind);
    std::vector<std::size_t> likeness(banding.bands + 1);
    for (SiteIndex site = 1; site < banding.bySite.size() && !lenders.empty(); ++site) {
        const auto kinds = lenders.find(catalog.sites[site].pool);
        if (kinds == lenders.end() || !banding.filter.passesSite(site)) continue;
        std::size_t& most = likeness[banding.bySite[site]];
        most = std::max(most, 1 + kinds->second.count(catalog.sites[site].kind));
    }
    std::vector<BandIndex> bands(banding.bands);
    std::iota(bands.begin(), bands.end(), 1);
    std::ranges::stable_sort(bands, {}, [&](BandIndex band) { return likeness[band]; });
    return bands;
}

StackedCurves paintBands(const Capture& capture, const Banding& banding, const Columns& columns,
                         const std::stop_token& stop) {
    BandPainter painter(columns, banding.bands);
    const bool sampled = !columns.empty() && !capture.memory.stages.empty() &&
                         walkBands(capture, banding, columns.range(), painter, stop);
    StackedCurves curves = painter.finish(capture, byLikenessToLenders(capture.catalog, banding));
    curves.sampled = sampled;
    return curves;
}

Banding oneBand(const Capture& capture, const BlockFilter& filter, bool leavesOutLentBytes) {
    return {filter, leavesOutLentBytes, 1, std::vector<BandIndex>(capture.catalog.sites.size(), 1)};
}

// Gives each group a band.
void splitByGroup(const Catalog& catalog, Grouping grouping, Banding& banding) {
    if (grouping == Grouping::Thread) {
        banding.bySite.clear();
        banding.byThread.resize(banding.bands = catalog.threads.size());
        std::iota(banding.byThread.begin(), banding.byThread.end(), 1);
        return;
    }
    std::unordered_map<std::uint64_t, BandIndex> bands;
    for (SiteIndex site = 1; site < banding.bySite.size(); ++site)
        if (banding.filter.passesSite(site))
            banding.bySite[site] =
                bands.try_emplace(groupKeyOf(catalog, {site}, grouping), bands.size() + 1)
                    .first->second;
    banding.bands = std::max<std::size_t>(bands.size(), 1);
}

std::string outermostOwner(const Catalog& catalog, SiteIndex site) {
    const std::string_view path = catalog.texts[catalog.sites[site].owner];
    return std::string(path.substr(0, path.find('/', 1)));
}

// Of bands that are one owner each.
void joinByOutermostOwner(const Catalog& catalog, Banding& banding) {
    std::unordered_map<std::string, BandIndex> byName;
    std::vector<BandIndex> joined(banding.bands + 1);
    for (SiteIndex site = 1; site < banding.bySite.size(); ++site) {
        if (!banding.filter.passesSite(site)) continue;
        BandIndex& band = joined[banding.bySite[site]];
        if (band == 0)
            band =
                byName.try_emplace(outermostOwner(catalog, site), byName.size() + 1).first->second;
        banding.bySite[site] = band;
    }
    banding.bands = byName.size();
}

// A band of several owners is no group that a list has, so it gets a name and a key of its own.
void nameJoinedOwners(const Catalog& catalog, HolderGroup& group) {
    const auto ownerOf = [&](SiteIndex site) { return catalog.sites[site].owner; };
    const auto [least, most] = std::ranges::minmax(group.sites, {}, ownerOf);
    if (ownerOf(least) == ownerOf(most)) return;
    group.name = outermostOwner(catalog, least);
    group.key = mixHash(1, std::hash<std::string>()(group.name));
}

// Numbers the bands of `kept` in that order, and makes one more of all the others.
void keepBands(const std::vector<BandIndex>& kept, Banding& banding) {
    std::vector<BandIndex> renumbered(banding.bands + 1, static_cast<BandIndex>(kept.size() + 1));
    for (BandIndex place = 0; place < kept.size(); ++place) renumbered[kept[place]] = place + 1;
    for (std::vector<BandIndex>* bands : {&banding.bySite, &banding.byThread})
        for (BandIndex& band : *bands) band = renumbered[band];
    banding.bands = kept.size() + 1;
}

// By site: whether blocks of a child pool lie in its own.
std::vector<bool> lendersOf(const Catalog& catalog) {
    std::vector<bool> lends(catalog.sites.size());
    for (SiteIndex site = 1; site < lends.size(); ++site)
        lends[catalog.sites[site].container] = true;
    return lends;
}

void describeBands(const Catalog& catalog, const Banding& banding, Grouping grouping,
                   std::vector<Band>& bands) {
    const std::vector<bool> lends = lendersOf(catalog);
    for (BandIndex index = 1; index <= bands.size(); ++index) {
        const auto thread = static_cast<ThreadIndex>(std::ranges::find(banding.byThread, index) -
                                                     banding.byThread.begin());
        std::vector<Share> shares;
        for (SiteIndex site = 1; site < lends.size(); ++site)
            if (banding.filter.passesSite(site) &&
                (banding.bySite.empty() || banding.bySite[site] == index))
                shares.push_back({site, thread, banding.leavesOutLentBytes && lends[site]});
        Band& band = bands[index - 1];
        band.group = groupOf(catalog, shares, grouping);
        if (grouping == Grouping::Owner) nameJoinedOwners(catalog, band.group);
        band.group.bytes =
            static_cast<std::uint64_t>(std::min(std::ranges::max(band.bytes), 0x1p63));
    }
    std::ranges::stable_sort(bands, std::greater(),
                             [](const Band& band) { return band.group.bytes; });
}

// Samples miss spikes, and gaps have no bands. What `exact` has more goes to the rest.
void takeTotal(const Curve& exact, const Columns& columns, const TimeRange& range,
               StackedCurves& curves) {
    const int last = std::min(columns.of(range.end), columns.count() - 1);
    for (int column = std::max(columns.of(range.begin), 0); column <= last; ++column) {
        curves.total[column] = exact[column];
        double left = exact[column].max;
        for (Band& band : curves.bands)
            left -= band.bytes[column] = std::min(band.bytes[column], left);
        curves.rest[column] = left;
    }
}

}  // namespace

StackedCurves stackedCurves(const Capture& capture, const Stacking& stacking, const Viewport& view,
                            const std::stop_token& stop) {
    throwIfStopped(stop);
    const Columns columns(view);
    const BlockFilter filter(capture, stacking.filter, stacking.scope);
    Banding banding = oneBand(capture, filter, stacking.scope.kind != Scope::Kind::Pool);
    if (stacking.bands != 0 && !columns.empty() && !capture.memory.stages.empty()) {
        splitByGroup(capture.catalog, stacking.grouping, banding);
        if (stacking.grouping == Grouping::Owner && banding.bands > stacking.bands)
            joinByOutermostOwner(capture.catalog, banding);
        Maxima maxima(banding.bands);
        walkBands(capture, banding, columns.range(), maxima, stop);
        keepBands(maxima.largest(stacking.bands), banding);
    }
    StackedCurves curves = paintBands(capture, banding, columns, stop);
    if (stacking.filter.empty() && (curves.sampled || isBlindIn(capture, columns.range()))) {
        const Curve exact = memoryCurve(capture, stacking.scope, view, stop);
        for (const TimeRange& range : curves.sampled ? std::vector{kAllTime} : capture.blindSpots)
            takeTotal(exact, columns, range, curves);
    }
    describeBands(capture.catalog, banding, stacking.grouping, curves.bands);
    return curves;
}

SiteCurve siteCurve(const Capture& capture, const SiteShare& share, const Viewport& view,
                    const std::stop_token& stop) {
    throwIfStopped(stop);
    BlockFilter filter(capture, share.filter);
    filter.keepOnly(share.sites);
    StackedCurves curves = paintBands(capture, oneBand(capture, filter, share.leavesOutLentBytes),
                                      Columns(view), stop);
    SiteCurve curve{std::move(curves.total), curves.sampled};
    for (SiteIndex site = 1; site < capture.catalog.sites.size() && share.leavesOutLentBytes;
         ++site)
        if (!filter.passesSite(site) && filter.passesSite(capture.catalog.sites[site].container))
            curve.unusedRest = true;
    return curve;
}

}  // namespace tidemark::server
