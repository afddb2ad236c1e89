#include "viewer/wording/scans.hpp"

#include <array>

namespace tidemark::viewer {

QString momentText(const protocol::ScanInfo& info) {
    if (info.moment == protocol::ScanMoment::OnRequest)
        return "in the scan at " + instantText(info.time);
    return info.moment == protocol::ScanMoment::AtExit ? "at exit" : "before tear-down";
}

QString pauseText(const protocol::ScanInfo& info) {
    return "This scan paused the program for " + durationText(info.pause) + '.';
}

QString noScanText(const std::string& cause) {
    return "No scan was made because " + displayText(cause) + '.';
}

QString neverFreedText(const server::Capture& capture, const server::Leaks& leaks) {
    if (leaks.leaked.count == leaks.lostCount) return {};
    const auto isScannable = [&](const server::HolderGroup& group) {
        return server::isScannedSite(capture, group.sites.front());
    };
    const bool imported = server::overviewOf(capture).process.origin == protocol::Origin::Import;
    if (!leaks.scan && (imported || std::ranges::any_of(leaks.leaked.groups, isScannable)))
        return noScanText(server::whyNoScan(capture)) +
               " These blocks may be lost or still in use.";
    return "A scan does not cover device memory or the pools that the program reports itself, so a "
           "block of those leaks if it is never freed.";
}

QString leakSumText(const server::Leaks& leaks, bool estimate) {
    QStringList sums;
    const auto add = [&](std::uint64_t bytes, const char* verdict, std::uint64_t count) {
        if (count == 0) return;
        sums.append(QString("%1 %2 in %3")
                        .arg(estimated(estimate, bytesText(bytes)), verdict,
                             estimated(estimate, counted(count, "block"))));
    };
    add(leaks.lostBytes, "lost", leaks.lostCount);
    add(leaks.leaked.bytes - leaks.lostBytes, "never freed", leaks.leaked.count - leaks.lostCount);
    return sums.empty() ? "Nothing is lost" : sums.join(", and ");
}

QString verdictText(const server::Standing& standing) {
    static constexpr std::array kVerdicts{"Lost", "Lost indirectly", "Never freed",
                                          "Still reachable"};
    return QString(kVerdicts.at(static_cast<std::size_t>(standing.verdict))) +
           (standing.inCycle ? ", in a cycle" : "");
}

QString verdictMeaning(const server::Standing& standing) {
    static constexpr std::array kMeanings{"nothing points here", "only lost blocks point here",
                                          "no scan judged it", "not a leak"};
    return standing.inCycle ? "lost blocks point to each other"
                            : kMeanings.at(static_cast<std::size_t>(standing.verdict));
}

server::Filter filterForScans(const server::Filter& filter) {
    return {.text = filter.text, .pools = filter.pools};
}

QString ignoredFilterText(const server::Filter& filter) {
    return filter == filterForScans(filter)
               ? ""
               : "The filter's thread and sizes do not apply to a scan.";
}

}  // namespace tidemark::viewer
