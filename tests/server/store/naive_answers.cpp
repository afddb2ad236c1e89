#include "naive_answers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/query/overview.hpp"

namespace tidemark::server::test {
namespace {

bool addsTo(const ModelSite& site, const Scope& scope) {
    return isIn(site, scope) && (scope.kind == Scope::Kind::Pool || site.container == 0);
}

std::vector<bool> aliveAtPeak(const Model& model, const Scope& scope) {
    std::pair<std::int64_t, std::int64_t> now;
    std::pair<std::int64_t, std::int64_t> peak;
    std::vector<bool> alive(model.blocks.size());
    std::vector<bool> atPeak = alive;
    for (const auto [index, isFree, thread] : model.events) {
        const ModelBlock& block = model.blocks[index];
        const ModelSite& site = model.sites[block.site];
        alive[index] = !isFree;
        if (!isIn(site, scope)) continue;
        const auto size = static_cast<std::int64_t>(block.size);
        (addsTo(site, scope) ? now.first : now.second) += isFree ? -size : size;
        if (now > peak) std::tie(peak, atPeak) = std::tie(now, alive);
    }
    return atPeak;
}

std::string lowered(std::string text) {
    for (char& c : text) c = static_cast<char>(std::tolower(c));
    return text;
}

bool allocates(const ModelSite& site) { return !site.counting.continues && !site.counting.earlier; }

// Walks back to the block's allocation, and looks for another on that thread on the way.
bool isTemporary(const std::vector<BlockEvent>& before, const BlockEvent& free) {
    BlockId block = free.block;
    for (auto event = before.rbegin();; ++event) {
        const bool allocation = event->kind == BlockEvent::Kind::Allocate;
        if (event->block != block || !event->adds()) {
            if (allocation && event->thread == free.allocatingThread) return false;
        } else if (event->kind == BlockEvent::Kind::Continue) {
            block = (event + 1)->block;
        } else {
            return allocation;
        }
    }
}

}  // namespace

bool isIn(const ModelSite& site, const Scope& scope) {
    return scope.kind == Scope::Kind::Total ||
           (scope.kind == Scope::Kind::Place && site.place == scope.key) ||
           (scope.kind == Scope::Kind::Pool && static_cast<int>(site.pool) == scope.key);
}

std::string functionAt(std::uint64_t offset) { return "function" + std::to_string(offset); }

std::vector<BlockEvent> eventsOf(const Model& model) {
    using enum BlockEvent::Kind;
    std::vector<BlockEvent> events;
    for (const auto [index, isFree, thread] : model.events) {
        const ModelBlock& block = model.blocks[index];
        const auto [weight, continues, earlier] = model.sites[block.site].counting;
        BlockEvent event{.time = isFree ? block.end : block.start,
                         .start = block.origin,
                         .block = block.id,
                         .size = block.size,
                         .address = block.address,
                         .site = static_cast<SiteIndex>(block.site),
                         .thread = static_cast<ThreadIndex>(thread),
                         .allocatingThread = static_cast<ThreadIndex>(block.thread),
                         .weight = weight,
                         .kind = isFree      ? Free
                                 : continues ? Continue
                                 : earlier   ? Present
                                             : Allocate,
                         .position = events.size()};
        event.temporary = isFree && isTemporary(events, event);
        if (event.kind == Continue) {
            events.back().kind = Cut;
            events.back().temporary = false;
        }
        events.push_back(event);
    }
    return events;
}

bool passes(const Model& model, const ModelBlock& block, const Filter& filter) {
    const ModelSite& site = model.sites[block.site];
    const std::uint64_t size = block.size / site.counting.weight;
    if (size < filter.minSize || size > filter.maxSize) return false;
    if (filter.thread != 0 && filter.thread != block.thread) return false;
    if (!filter.pools.empty() && std::ranges::count(filter.pools, site.pool) == 0) return false;
    if (filter.sites && std::ranges::count(*filter.sites, block.site) == 0) return false;
    if (filter.text.empty()) return true;
    std::string texts =
        site.label + '\n' + site.owner + '\n' + site.zone + '\n' + model.poolNames.at(site.pool);
    for (const std::uint64_t offset : model.stacks.at(site.stack))
        texts += '\n' + functionAt(offset);
    return lowered(texts).find(lowered(filter.text)) != std::string::npos;
}

std::vector<ModelBlock> blocksOf(const Model& model, const BlockSet& set) {
    using Kind = BlockSet::Kind;
    const auto atPeak =
        set.kind == Kind::LiveAtPeak ? aliveAtPeak(model, set.scope) : std::vector<bool>();
    std::vector<bool> temporary(model.blocks.size());
    if (set.kind == Kind::Temporary || set.kind == Kind::TemporaryInRange)
        for (const BlockEvent& event : eventsOf(model))
            temporary[event.block - 1] = event.temporary;
    const Time begin = set.range.begin;
    const Time end = set.range.end;
    const auto belongs = [&](const ModelBlock& block) -> bool {
        const bool allocated = allocates(model.sites[block.site]);
        const bool born = block.origin >= begin && block.origin <= end;
        switch (set.kind) {
            case Kind::LiveAtEnd: return block.end == Block::kAlive;
            case Kind::LiveAtPeak: return atPeak[block.id - 1];
            case Kind::LiveAtTime: return block.start <= begin && block.end > begin;
            case Kind::LeakedInRange: return born && block.end == Block::kAlive;
            case Kind::KeptInRange: return born && block.start <= end && block.end > end;
            case Kind::Allocated: return allocated;
            case Kind::AllocatedInRange: return allocated && born;
            case Kind::Temporary: return temporary[block.id - 1];
            case Kind::TemporaryInRange: break;
        }
        return temporary[block.id - 1] && block.end >= begin && block.end <= end;
    };
    std::vector<ModelBlock> blocks;
    for (const ModelBlock& block : model.blocks) {
        if (belongs(block) && isIn(model.sites[block.site], set.scope) &&
            passes(model, block, set.filter))
            blocks.push_back(block);
    }
    return blocks;
}

std::uint64_t countInView(const Model& model, const TimeRange& view, const Filter& filter) {
    std::uint64_t count = 0;
    for (const ModelBlock& block : model.blocks) {
        const protocol::Counting& counting = model.sites[block.site].counting;
        const bool countedBefore = counting.continues && block.start >= view.begin;
        if (block.start <= view.end && block.end >= view.begin && !countedBefore &&
            passes(model, block, filter))
            count += counting.weight;
    }
    return count;
}

Table holdersOf(const Model& model, const BlockSet& set) {
    Table table;
    std::map<std::string, std::uint64_t> lent;
    for (const ModelBlock& block : blocksOf(model, set)) {
        const ModelSite& site = model.sites[block.site];
        table[site.label].first += site.counting.weight;
        table[site.label].second += block.size;
        if (set.isLive() && !addsTo(site, set.scope))
            lent[model.sites[site.container].label] += block.size;
    }
    for (const auto& [label, bytes] : lent) {
        if (table[label].second > bytes)
            table[label].second -= bytes;
        else
            table.erase(label);
    }
    return table;
}

Table tableOf(const Holders& holders) {
    Table table;
    for (const HolderGroup& group : holders.groups)
        table.emplace(group.label, std::pair(group.count, group.bytes));
    return table;
}

Values liveBytesOf(const Model& model, const std::function<bool(const ModelSite&)>& counts) {
    Values values;
    double bytes = 0;
    for (const auto [index, isFree, thread] : model.events) {
        const ModelBlock& block = model.blocks[index];
        if (!counts(model.sites[block.site])) continue;
        bytes += static_cast<double>(block.size) * (isFree ? -1 : 1);
        values.emplace_back(isFree ? block.end : block.start, bytes);
    }
    return values;
}

Values liveBytesOf(const Model& model, const Scope& scope) {
    return liveBytesOf(model, [&](const ModelSite& site) { return addsTo(site, scope); });
}

int columnOf(const Viewport& view, Time time) {
    if (time < view.range.begin) return -1;
    if (time > view.range.end) return view.columns;
    const Time column = (time - view.range.begin) * view.columns / view.range.length();
    return std::min(static_cast<int>(column), view.columns - 1);
}

Curve curveOf(const Values& values, const Viewport& view, Time end) {
    Curve curve(view.columns);
    auto next = values.begin();
    CurveColumn seen;
    for (int column = -1; column <= std::min(columnOf(view, end), view.columns - 1); ++column) {
        seen.min = seen.max = seen.last;
        for (; next != values.end() && columnOf(view, next->first) == column; ++next) {
            const double value = next->second;
            seen = {true, seen.known ? std::min(seen.min, value) : value,
                    seen.known ? std::max(seen.max, value) : value, value};
        }
        if (column >= 0) curve[column] = seen;
    }
    return curve;
}

std::vector<SiteIndex> sitesOf(const Capture& capture, const std::vector<std::string>& labels) {
    std::vector<SiteIndex> sites;
    for (SiteIndex site = 1; describeSite(capture, site).pool != 0; ++site)
        if (labels.empty() || std::ranges::count(labels, describeSite(capture, site).label) != 0)
            sites.push_back(site);
    return sites;
}

std::string differences(const Curve& actual, const Curve& expected) {
    if (actual.size() != expected.size()) return "the number of columns differs";
    const auto describe = [](const CurveColumn& column) {
        return column.known ? fmt::format("{} to {}, last {}", column.min, column.max, column.last)
                            : "unknown";
    };
    for (std::size_t column = 0; column < actual.size(); ++column) {
        const CurveColumn& a = actual[column];
        const CurveColumn& b = expected[column];
        if (std::tie(a.known, a.min, a.max, a.last) != std::tie(b.known, b.min, b.max, b.last))
            return fmt::format("column {} is {}, not {}", column, describe(a), describe(b));
    }
    return "";
}

std::string differences(const Capture& capture, const Block& actual, const Model& model) {
    const ModelBlock& block = model.blocks.at(actual.id - 1);
    const auto wrong = [&](const char* what) { return fmt::format("{} of {}", what, actual.id); };
    if (actual.size != block.size) return wrong("size");
    if (describeSite(capture, actual.site).label != model.sites[block.site].label)
        return wrong("site");
    if (actual.thread != 0 && describeThread(capture, actual.thread).systemId != 99 + block.thread)
        return wrong("thread");
    if (actual.address.value_or(block.address) != block.address) return wrong("address");
    if (actual.startKnown ? actual.start != block.start : actual.start < block.start)
        return wrong("start");
    if (actual.endKnown ? actual.end != block.end : actual.end > block.end) return wrong("end");
    return "";
}

}  // namespace tidemark::server::test
