#include "viewer/tabs/holder_tree_rows.hpp"

#include <QHashFunctions>
#include <unordered_set>

#include "server/analysis/caveats.hpp"
#include "viewer/tabs/row_headlines.hpp"
#include "viewer/tabs/subject.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

struct HeldColumn {
    enum { Name, Where, Count, Bytes };
};

constexpr int kMemberIndent = 16;
// The rest of a holder's rows share one, so that the next variable stays in sight.
constexpr std::size_t kRowsUnderAHolder = 5;
constexpr std::size_t kMostOpenedUnasked = 20;

struct HeldLine {
    enum class Kind { Holder, Site, Rest };

    Kind kind = Kind::Holder;
    const server::HolderNode* holder = nullptr;  // itself, or the one that it is under
    server::HolderGroup group;                   // only a site's has more than a key and sums
    std::optional<Headline> headline;            // of a site that is among the first
    std::vector<HeldLine> rest;                  // the rows that it stands for
    int indent = 0;
    Fold fold = Fold::Leaf;
};

class HolderTreeRows : public ListRows {
public:
    HolderTreeRows(std::shared_ptr<const HeldMemory> held, const FoldChoices& choices,
                   const std::stop_token& stop)
        : held_(std::move(held)), hasOtherSites_(held_->tree.nodes.size()) {
        for (const protocol::HeldShare& share : held_->tree.scan->shares) {
            if (share.site != held_->tree.nodes[share.holder].site)
                hasOtherSites_[share.holder] = true;
        }
        std::vector<HeldLine> waiting;
        const auto addAll = [&](std::vector<HeldLine> lines, int indent) {
            for (HeldLine& line : lines) line.indent = indent;
            std::move(lines.rbegin(), lines.rend(), std::back_inserter(waiting));
        };
        std::unordered_set<std::uint64_t> keys;
        std::size_t openedUnasked = 0;
        addAll(membersOf(root()), 0);
        while (!waiting.empty()) {
            if (stop.stop_requested()) throw server::Cancelled{};
            HeldLine& line = lines_.emplace_back(std::move(waiting.back()));
            waiting.pop_back();
            // Static variables of two files can have one name.
            while (!keys.insert(line.group.key).second) ++line.group.key;
            if (line.fold == Fold::Leaf) continue;
            const auto choice = choices.find(line.group.key);
            const bool usually = opensByItself(line) && ++openedUnasked <= kMostOpenedUnasked;
            if (!(choice == choices.end() ? usually : choice->second)) continue;
            line.fold = Fold::Open;
            addAll(
                line.kind == HeldLine::Kind::Rest ? std::move(line.rest) : linesUnder(*line.holder),
                line.indent + kMemberIndent);
        }
    }

    std::size_t size() const override { return lines_.size(); }
    std::uint64_t key(std::size_t row) const override { return lines_[row].group.key; }

    Cell cell(std::size_t row, int column) const override {
        const HeldLine& line = lines_[row];
        const bool estimate = server::isEstimate(server::overviewOf(*held_->capture));
        switch (column) {
            case HeldColumn::Name: return nameCell(line);
            case HeldColumn::Where:
                return line.kind == HeldLine::Kind::Holder ? textCell(line.holder->where) : Cell{};
            case HeldColumn::Count: return countCell(line.group.count, estimate);
            default:
                return withShare(bytesCell(line.group.bytes, estimate),
                                 static_cast<double>(root().bytes));
        }
    }

    Pick pickOf(std::size_t row) const override {
        const HeldLine& line = lines_[row];
        if (line.kind == HeldLine::Kind::Rest) return {};
        const bool isHolder = line.kind == HeldLine::Kind::Holder;
        PickedGroup picked{
            .group = isHolder ? server::groupUnder(*held_->capture, *held_->tree.scan, *line.holder)
                              : line.group,
            .set = instantOf(*held_->scan),
            .isBranch = isHolder,
            .place = {held_->scan, line.holder->number, isHolder}};
        picked.group.key = line.group.key;
        picked.set.filter = held_->filter;
        return {.group = std::move(picked)};
    }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        return placeOf(lines_, [&](const HeldLine& line) {
            return pick.group && line.group.key == pick.group->group.key;
        });
    }

    void reconcile(Selection& selection) const override {
        const std::optional<std::size_t> row = rowOf(selection.pick());
        selection.updateGroup(row ? pickOf(*row).group : std::nullopt);
    }

private:
    const server::HolderNode& root() const { return held_->tree.nodes.front(); }

    // A variable opens to show the member that holds most of its bytes, or much of all memory.
    // Below an open row, so do the nameless blocks that most of its bytes hang from.
    bool opensByItself(const HeldLine& line) const {
        if (line.kind != HeldLine::Kind::Holder) return false;
        const std::vector<server::HolderNode>& nodes = held_->tree.nodes;
        const server::HolderNode& holder = *line.holder;
        if (holder.site != 0 && holder.parent != 0 && holder.bytes > nodes[holder.parent].bytes / 2)
            return true;
        return std::ranges::any_of(holder.children, [&](server::HolderNumber number) {
            const server::HolderNode& member = nodes[number];
            return member.site == 0 &&
                   (member.bytes > holder.bytes / 2 || member.bytes > root().bytes / 10);
        });
    }

    std::vector<HeldLine> membersOf(const server::HolderNode& holder) const {
        std::vector<HeldLine> lines;
        for (const server::HolderNumber number : holder.children) {
            const server::HolderNode& member = held_->tree.nodes[number];
            if (member.count == 0) continue;
            // Blocks that nothing names are already known by their call site.
            const bool isLeaf = !hasOtherSites_[number] && member.count == member.selfCount;
            lines.push_back(
                {.holder = &member,
                 .group = {.key = member.key, .count = member.count, .bytes = member.bytes},
                 .fold = isLeaf ? Fold::Leaf : Fold::Closed});
        }
        return lines;
    }

    std::vector<HeldLine> linesUnder(const server::HolderNode& holder) const {
        const server::Capture& capture = *held_->capture;
        std::vector<HeldLine> lines = membersOf(holder);
        const server::Holders sites = server::sitesUnder(capture, *held_->tree.scan, holder.number,
                                                         false, {.joinsRelatedStacks = true});
        const RowHeadlines headlines(sites.groups.size(), server::Grouping::StackAndLabel,
                                     [&](std::size_t row) {
                                         return RowHeadlines::Row{capture, sites.groups[row]};
                                     });
        for (std::size_t row = 0; row < sites.groups.size(); ++row) {
            lines.push_back(
                {HeldLine::Kind::Site, &holder, sites.groups[row],
                 row < kMostRowsToldApart ? std::optional(headlines[row]) : std::nullopt});
            lines.back().group.key = qHashMulti(0, holder.key, sites.groups[row].key);
        }
        std::ranges::stable_sort(lines, std::greater(),
                                 [](const HeldLine& line) { return line.group.bytes; });
        if (lines.size() <= kRowsUnderAHolder + 1) return lines;

        HeldLine rest{.kind = HeldLine::Kind::Rest,
                      .holder = &holder,
                      .group = {.key = ~holder.key},
                      .fold = Fold::Closed};
        std::move(lines.begin() + kRowsUnderAHolder, lines.end(), std::back_inserter(rest.rest));
        lines.resize(kRowsUnderAHolder);
        for (const HeldLine& line : rest.rest) {
            rest.group.count += line.group.count;
            rest.group.bytes += line.group.bytes;
        }
        rest.group.name = (countText(rest.rest.size()) + " more").toStdString();
        lines.push_back(std::move(rest));
        return lines;
    }

    Cell nameCell(const HeldLine& line) const {
        Cell cell =
            textCell(line.kind == HeldLine::Kind::Holder ? line.holder->name : line.group.name);
        if (line.kind == HeldLine::Kind::Site) {
            cell = groupCell(
                line.group, server::Grouping::StackAndLabel,
                line.headline ? *line.headline
                              : headlineOf({*held_->capture, line.group.stack, line.group.sites}));
            if (line.group.stack != 0) cell.text.prepend("allocated by ");
            cell.note = dotted({displayText(line.group.label), cell.note});
        }
        cell.dim = line.kind != HeldLine::Kind::Holder;
        cell.indent = line.indent;
        cell.fold = line.fold;
        return cell;
    }

    std::shared_ptr<const HeldMemory> held_;
    std::vector<bool> hasOtherSites_;  // by holder: it has blocks that its name does not tell of
    std::vector<HeldLine> lines_;
};

}  // namespace

std::vector<Column> holderTreeColumns() {
    return {{"Holder"},
            {"Where it lives", 212, false, 130},
            {"Blocks", 80, true},
            {"Would go with it", 220, true, 136}};
}

ListRowsPtr holderTreeRows(std::shared_ptr<const HeldMemory> held, const FoldChoices& choices,
                           const std::stop_token& stop) {
    return std::make_shared<HolderTreeRows>(std::move(held), choices, stop);
}

}  // namespace tidemark::viewer
