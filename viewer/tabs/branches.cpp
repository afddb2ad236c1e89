#include "viewer/tabs/branches.hpp"

#include "server/analysis/caveats.hpp"
#include "server/query/frame_names.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

// Gives the group the pool and label that all its sites have, if they do.
void nameWhatIsShared(const server::Capture& capture, server::HolderGroup& group) {
    const server::SiteInfo first = server::describeSite(capture, group.sites.front());
    group.pool = first.pool;
    group.label = first.label;
    for (const server::SiteIndex index : group.sites) {
        const server::SiteInfo site = server::describeSite(capture, index);
        if (site.pool != first.pool) group.pool = 0;
        if (site.label != first.label) group.label.clear();
    }
    if (group.pool != 0) group.poolName = first.poolName;
}

}  // namespace

bool Branches::estimate() const {
    return server::isEstimate(server::overviewOf(*capture), subject.set.scope);
}

double Branches::weightOf(const server::TreeNode& node) const {
    return static_cast<double>(subject.byCount() ? node.count : node.bytes);
}

Cell Branches::nameOf(const server::TreeNode& node) const {
    if (node.depth == 0) return {.text = "All"};
    const server::SourceFrame& frame = tree.frames[node.frame];
    const QString place = displayText(server::shortLocation(frame));
    // A level that is no frame is the user's text, and no function's name to be shortened.
    const bool isFrame = !place.isEmpty() || frame.function.empty();
    const QString name = displayText(isFrame ? server::shortFunction(frame) : frame.function);
    return {.text = name + displayText(server::repeatsInWords(node)),
            .note = place,
            .tooltip = dotted({name, place})};
}

const server::TreeNode* Branches::find(std::uint64_t key) const {
    const auto found = std::ranges::find(tree.nodes, key, &server::TreeNode::key);
    return found == tree.nodes.end() ? nullptr : &*found;
}

Pick Branches::pickOf(const server::TreeNode& node) const {
    if (node.sites == 0) return {};
    const server::TreeNode* heaviest = &node;
    while (heaviest->children > 0) heaviest = &tree.nodes[heaviest->firstChild];
    server::HolderGroup group{
        .key = node.key,
        .stack = server::describeSite(*capture, tree.sites[heaviest->firstSite]).stack,
        .count = node.count,
        .bytes = node.bytes,
        .sites = tree.sitesOf(node),
        .name = nameOf(node).text.toStdString(),
        .thread = node.thread};
    nameWhatIsShared(*capture, group);
    std::ranges::copy_if(parts, std::back_inserter(group.parts), [&](const server::SitePart& part) {
        return std::ranges::binary_search(group.sites, part.site);
    });
    return {.group = subject.picked(std::move(group), true)};
}

void Branches::reconcile(Selection& selection) const {
    const std::optional<PickedGroup>& picked = selection.pick().group;
    if (!picked || (!picked->isBranch && subject.isAbout(*picked))) return;
    const server::TreeNode* node = picked->isBranch ? find(picked->group.key) : nullptr;
    selection.updateGroup(node ? pickOf(*node).group : std::nullopt);
}

}  // namespace tidemark::viewer
