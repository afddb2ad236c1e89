// Joins the sites of a breakdown of resident memory by the line of the program that allocated their
// blocks, however that line was reached.
#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/findings/site_groups.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {

// A Row has `site`, `count` and `bytes`, and is ranked by the member `Weight`.
template <class Row, std::uint64_t Row::*Weight>
struct SiteLine {
    std::string line;
    SiteIndex leader = 0;  // it weighs the most
    std::vector<SiteIndex> sites;
    Row sum;

    // Both `rows` and the result have the weightiest first.
    static std::vector<SiteLine> join(const SiteGroups& groups, const std::vector<Row>& rows) {
        std::vector<SiteLine> all;
        for (const Row& row : rows) {
            const auto site = static_cast<SiteIndex>(row.site);
            if (groups.of(site).group == 0) continue;
            const std::string line = lineOf(groups.capture(), site);
            auto known = std::ranges::find(all, line, &SiteLine::line);
            if (known == all.end()) known = all.insert(known, {line, site});
            known->sites.insert(std::ranges::upper_bound(known->sites, site), site);
            known->sum.count += row.count;
            known->sum.bytes += row.bytes;
            known->sum.*Weight += row.*Weight;
        }
        std::ranges::stable_sort(all, std::greater(),
                                 [](const SiteLine& one) { return one.sum.*Weight; });
        return all;
    }

    Finding start(const SiteGroups& groups, FindingKind kind) const {
        Finding finding = groups.startFinding(kind, groups.of(leader).group, {leader});
        finding.sites = sites;
        return finding;
    }

private:
    static std::string lineOf(const Capture& capture, SiteIndex site) {
        const std::vector<SourceFrame> frames = framesOf(capture, siteOf(capture, site).stack);
        if (frames.empty()) return "";
        const SourceFrame& frame = frames[headlineFrame(frames)];
        return fmt::format("{}:{}:{}", frame.module, frame.file, placeOfCall(frame));
    }
};

}  // namespace tidemark::server
