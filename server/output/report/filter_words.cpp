// Scopes and filters, from words and back.
#include <fmt/format.h>

#include <algorithm>

#include "server/base/error.hpp"
#include "server/base/format.hpp"
#include "server/base/quantities.hpp"
#include "server/output/report/question.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kChoicesTold = 12;

[[noreturn]] void refuse(std::string_view what, const std::string& word,
                         std::vector<std::string> choices) {
    if (choices.size() > kChoicesTold) {
        choices.resize(kChoicesTold);
        choices.emplace_back("...");
    }
    if (choices.empty()) choices.emplace_back("none");
    throw Error(fmt::format("this capture has no {} \"{}\"; it has {}", what, word,
                            fmt::join(choices, ", ")));
}

PoolId findPool(const Capture& capture, const std::string& name) {
    std::vector<std::string> names;
    for (const protocol::PoolDef& pool : definedPools(capture)) {
        if (pool.name == name) return pool.id;
        names.push_back(pool.name);
    }
    refuse("pool", name, names);
}

std::int32_t findPlace(const Overview& overview, const std::string& word) {
    std::vector<std::string> names;
    for (const protocol::Totals& place : overview.places) {
        names.push_back(place.key == protocol::kHost ? "host" : std::to_string(place.key));
        if (names.back() == word) return place.key;
    }
    refuse("device", word, names);
}

std::string nameOfThread(const Capture& capture, ThreadIndex thread) {
    const ThreadInfo info = describeThread(capture, thread);
    return info.name.empty() ? std::to_string(info.systemId)
                             : fmt::format("{} ({})", info.name, info.systemId);
}

ThreadIndex findThread(const Capture& capture, const std::string& word) {
    std::vector<std::string> names;
    std::vector<ThreadIndex> found;
    for (ThreadIndex thread = 1; thread < indexLimitsOf(capture).threads; ++thread) {
        const ThreadInfo info = describeThread(capture, thread);
        names.push_back(nameOfThread(capture, thread));
        if (info.name == word || std::to_string(info.systemId) == word) found.push_back(thread);
    }
    if (found.empty()) refuse("thread", word, names);
    if (found.size() > 1)
        throw Error(fmt::format("{} threads are called \"{}\"; give the id of one, such as {}",
                                found.size(), word, describeThread(capture, found[0]).systemId));
    return found.front();
}

std::string poolName(const Overview& overview, PoolId id) {
    for (const PoolInfo& pool : overview.pools)
        if (pool.definition.id == id) return pool.definition.name;
    return "(empty)";
}

}  // namespace

Scope scopeOf(const Capture& capture, const FilterWords& words) {
    if (words.pools.size() == 1)
        return {Scope::Kind::Pool, static_cast<std::int32_t>(findPool(capture, words.pools[0]))};
    if (words.device.empty()) return {};
    return {Scope::Kind::Place, findPlace(overviewOf(capture), words.device)};
}

Filter filterOf(const Capture& capture, const FilterWords& words) {
    Filter filter{.text = words.text};
    for (const std::string& name : words.pools) filter.pools.push_back(findPool(capture, name));
    if (!words.device.empty()) {
        const std::int32_t place = findPlace(overviewOf(capture), words.device);
        for (const protocol::PoolDef& pool : definedPools(capture))
            if (pool.device == place) filter.pools.push_back(pool.id);
    }
    if (!words.thread.empty()) filter.thread = findThread(capture, words.thread);
    if (!words.minSize.empty()) filter.minSize = parseSize(words.minSize, "--min-size");
    if (!words.maxSize.empty()) filter.maxSize = parseSize(words.maxSize, "--max-size");
    if (filter.minSize > filter.maxSize) throw Error("--min-size is more than --max-size");
    return filter;
}

protocol::Totals totalsOf(const Overview& overview, const Scope& scope) {
    if (scope.kind == Scope::Kind::Total) return overview.total;
    for (const protocol::Totals& place : overview.places)
        if (scope == Scope{Scope::Kind::Place, place.key}) return place;
    for (const PoolInfo& pool : overview.pools)
        if (scope == Scope{Scope::Kind::Pool, pool.totals.key}) return pool.totals;
    return {};
}

std::string describe(const Overview& overview, const Scope& scope) {
    if (scope.kind == Scope::Kind::Total) return "total";
    return scope.kind == Scope::Kind::Place ? formatPlace(scope.key)
                                            : "pool " + poolName(overview, scope.key);
}

std::string describe(const Capture& capture, const Filter& filter) {
    std::string text = "blocks";
    if (filter.minSize != Filter{}.minSize) text += " from " + formatBytes(filter.minSize);
    if (filter.maxSize != Filter{}.maxSize) text += " up to " + formatBytes(filter.maxSize);
    for (const PoolId& pool : filter.pools)
        text +=
            (&pool == filter.pools.data() ? " in " : " or ") + poolName(overviewOf(capture), pool);
    if (filter.thread != 0) text += " of thread " + nameOfThread(capture, filter.thread);
    if (!filter.text.empty()) text += fmt::format(" that match \"{}\"", filter.text);
    return text;
}

}  // namespace tidemark::server
