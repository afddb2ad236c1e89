#include "viewer/widgets/cells.hpp"

#include "viewer/wording/scans.hpp"

namespace tidemark::viewer {

Cell textCell(const std::string& text) {
    return {.text = displayText(text), .tooltip = displayText(text)};
}

Cell countCell(std::uint64_t count, bool estimate) {
    return {.text = estimated(estimate, countText(count)), .value = static_cast<double>(count)};
}

Cell bytesCell(std::uint64_t bytes, bool estimate) {
    return {.text = estimated(estimate, bytesText(bytes)),
            .tooltip = estimate ? "An estimate from samples" : exactBytesText(bytes),
            .value = static_cast<double>(bytes)};
}

Cell durationCell(server::Time duration) {
    return {.text = durationText(duration), .value = static_cast<double>(duration)};
}

Cell withBar(Cell cell, double largest) {
    cell.share = largest > 0 ? std::clamp(cell.value / largest, -1.0, 1.0) : 0;
    return cell;
}

Cell withShare(Cell cell, double whole) {
    cell = withBar(std::move(cell), whole);
    const double share = cell.share.value_or(0);
    cell.note = share > 0 && share < 0.01 ? "<1%" : QString("%1%").arg(qRound(100 * share));
    return cell;
}

Cell stackCell(Headline headline, server::StackIndex stack) {
    if (headline.anonymous()) std::swap(headline.function, headline.location);
    const QString note =
        dotted({headline.location, headline.caller.isEmpty() ? "" : "via " + headline.caller});
    return {.text = headline.function,
            .note = note,
            .tooltip = dotted({headline.function, note}),
            .dim = stack == 0};
}

Cell groupCell(const server::HolderGroup& group, server::Grouping grouping,
               const Headline& headline) {
    Cell cell = stackCell(headline, group.stack);
    if (!server::isByStack(grouping)) {
        const QString where = (group.sites.size() > 1 ? "largest site: " : "") + cell.text;
        const std::string& name = grouping == server::Grouping::Label ? group.label : group.name;
        cell = name.empty()
                   ? Cell{.text = "No " + groupColumnTitle(grouping).toLower(), .dim = true}
                   : textCell(name);
        if (group.stack != 0) cell.note = where;
    }
    if (group.unusedRest) cell.text += " (unused part)";
    return cell;
}

Cell standingCell(const server::HolderGroup& group, bool estimate) {
    const server::Standing standing = group.standing.value_or(server::Standing{});
    if (standing.verdict == server::Verdict::Reachable)
        return standing.heldBy.empty() ? Cell{.text = "not known", .dim = true}
                                       : textCell(standing.heldBy);
    Cell cell{.text = verdictText(standing),
              .tooltip = verdictText(standing) + ": " + verdictMeaning(standing)};
    if (group.bytesLostThrough > 0) {
        const QString more = estimated(estimate, bytesText(group.bytesLostThrough));
        cell.note = '+' + more;
        cell.tooltip += ". Another " + more + " is lost through these blocks.";
    }
    return cell;
}

}  // namespace tidemark::viewer
