// The description of a finding: its evidence, what it would save, and whom it is about.
#include "server/analysis/caveats.hpp"
#include "viewer/details/description.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

LinkList listHolders(const server::Capture& capture, const server::Finding& finding) {
    const bool failed = finding.kind == server::FindingKind::OutOfMemory;
    LinkList list{.heading =
                      failed ? "Who held the memory" : "Free memory, by the blocks that pin it"};
    const server::BlockSet then{server::BlockSet::Kind::LiveAtTime,
                                {finding.range.end, finding.range.end}};
    for (std::size_t row = 0; const server::HolderGroup& group : finding.holders) {
        const std::uint64_t bytes =
            finding.pinnedBytes.empty() ? group.bytes : finding.pinnedBytes[row++];
        list.links.push_back(
            {.text = groupTitle(capture, group, server::Grouping::StackAndLabel),
             .note = group.unusedRest ? "unused part"
                                      : headlineOf({capture, group.stack, group.sites}).location,
             .figure = sizeText(bytes, server::isEstimate(server::overviewOf(capture), group)),
             .target = PickedGroup{group, then}});
    }
    return list;
}

}  // namespace

Description describeFinding(const server::Capture& capture, const server::Finding& finding,
                            const Relations& relations) {
    const QString kind = displayText(server::titleOf(finding.kind));
    const server::RowStacks stacks{capture, finding.stack, finding.sites};
    Description description{
        .kind =
            dotted({finding.poolName.empty() ? kind : kind + " in " + displayText(finding.poolName),
                    finding.certain ? "" : "not certain"}),
        .title = finding.stack != 0      ? dotted({stackTitle(stacks), displayText(finding.label)})
                 : finding.label.empty() ? kind
                                         : displayText(finding.label),
        .lead = displayText(finding.message),
        .note = displayText(finding.advice)};
    if (finding.stack != 0) description.stacks = {leadingStackOf(stacks, true)};
    for (const server::Evidence& evidence : finding.evidence)
        description.facts.push_back(
            {displayText(evidence.caption), displayText(evidence.text), true});
    for (const server::Saving& saving : finding.savings) {
        const server::Saving& total = finding.savings.front();
        const bool repeats = &saving != &total && saving.peakBefore == total.peakBefore &&
                             saving.peakAfter == total.peakAfter;
        if (saving.bytes() == 0 || repeats) continue;
        const bool estimate = server::isEstimate(server::overviewOf(capture), saving.scope);
        description.facts.push_back({"Peak, " + displayText(saving.scopeName),
                                     sizeText(saving.peakAfter, estimate) + " in place of " +
                                         sizeText(saving.peakBefore, estimate),
                                     true});
    }
    if (!finding.holders.empty()) {
        description.related = listHolders(capture, finding);
    } else if (!finding.blocks.empty()) {
        description.related = {.heading = "Examples", .placeholder = "Working…"};
        for (const server::TouchedBlock& example : relations.blocks())
            description.related.links.push_back(linkTo(capture, example.block));
    }
    return description;
}

}  // namespace tidemark::viewer
