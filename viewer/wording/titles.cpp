#include "viewer/wording/titles.hpp"

#include <QStringList>
#include <array>

namespace tidemark::viewer {

using server::Grouping;

std::uint64_t ownSize(const server::Capture& capture, std::uint64_t size, server::SiteIndex site) {
    return size / server::describeSite(capture, site).counting.weight;
}

QString standsForText(const server::Capture& capture, std::uint64_t size, server::SiteIndex site) {
    const std::uint32_t weight = server::describeSite(capture, site).counting.weight;
    if (weight == 1) return {};
    return estimated(true, counted(weight, "block")) + ", " + sizeText(size, true);
}

QString groupColumnTitle(Grouping grouping) {
    static constexpr std::array kTitles{"Allocated by", "Allocated by", "Label", "Owner",
                                        "Zone",         "Thread",       "Pool"};
    return kTitles.at(static_cast<std::size_t>(grouping));
}

QString groupingNoun(Grouping grouping) {
    if (!isByStack(grouping)) return groupColumnTitle(grouping).toLower();
    return grouping == Grouping::Stack ? "stack" : "stack and label";
}

QString stackTitle(const server::RowStacks& row) {
    const Headline headline = headlineOf(row);
    return headline.anonymous() ? headline.location : headline.function;
}

QString groupTitle(const server::Capture& capture, const server::HolderGroup& group,
                   Grouping grouping) {
    QString label = displayText(group.label);
    if (grouping == Grouping::StackAndLabel && group.stack == 0 && !label.isEmpty()) return label;
    if (isByStack(grouping)) {
        return dotted({stackTitle({capture, group.stack, group.sites}),
                       grouping == Grouping::Stack ? QString() : label});
    }
    const QString name = grouping == Grouping::Label ? label : displayText(group.name);
    return name.isEmpty() ? QString("No ") + groupingNoun(grouping) : name;
}

QString siteTitle(const server::Capture& capture, server::SiteIndex site) {
    const server::SiteInfo info = server::describeSite(capture, site);
    return info.label.empty() ? stackTitle({capture, info.stack}) : displayText(info.label);
}

QString filterSummary(const server::Capture& capture, const server::Filter& filter) {
    QStringList parts;
    if (!filter.text.empty()) parts << "“" + displayText(filter.text) + "”";
    for (const protocol::PoolDef& pool : server::definedPools(capture)) {
        if (std::ranges::count(filter.pools, pool.id) > 0) parts << displayText(pool.name);
    }
    if (filter.thread != 0) parts << threadText(capture, filter.thread);
    if (filter.minSize != 0) parts << "≥ " + bytesText(filter.minSize);
    if (filter.maxSize != server::Filter{}.maxSize) parts << "≤ " + bytesText(filter.maxSize);
    if (filter.sites) parts << counted(filter.sites->size(), "site");
    return parts.join(", ");
}

QString placeTitle(std::int32_t device) {
    return device == protocol::kHost ? "Host" : QString("GPU %1").arg(device);
}

QString streamName(std::uint64_t stream) {
    return stream > 0xffff ? addressText(stream) : QString::number(stream);
}

}  // namespace tidemark::viewer
