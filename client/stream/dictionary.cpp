#include "client/stream/dictionary.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "client/stacks/source_payload.hpp"

namespace tidemark::client {

using namespace protocol;

namespace {

constexpr unsigned kOffsetBits = 48;
constexpr std::uint64_t kOffsetMask = (std::uint64_t{1} << kOffsetBits) - 1;
constexpr std::uint64_t kSourceFrame = (std::uint64_t{1} << (64 - kOffsetBits)) - 1;
constexpr std::size_t kMaxModules = kSourceFrame - 1;
constexpr std::size_t kLedgerBytesPerSite = 64;

std::string hexOf(ByteView bytes) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string hex;
    for (const std::uint8_t byte : bytes) hex += {kDigits[byte >> 4], kDigits[byte & 15]};
    return hex;
}

bool isMark(const FramePayload& frame) {
    return frame.module == 0 &&
           (frame.offset == kCutStackMark || frame.offset == kUnfinishedStackMark);
}

}  // namespace

Index Dictionary::text(std::string_view text) {
    if (text.empty()) return 0;
    const auto [index, isNew] = texts_.intern(text);
    if (isNew) stream_.definitions().texts.push_back({texts_.id(index), std::string(text)});
    return index;
}

void Dictionary::addModule(std::uint64_t identity, std::string path, ByteView buildId) {
    if (modules_.size() == kMaxModules) return;
    const ModuleDef module{modules_.size() + 1, std::move(path), hexOf(buildId)};
    modules_.emplace(identity, module);
    stream_.definitions().modules.push_back(module);
}

void Dictionary::addSource(std::uint64_t identity, std::string_view payload) {
    if (identity == kStackNoteIdentity) return addStackNote(payload);
    constexpr std::size_t kHeaderBytes = offsetof(SourcePayload, names);
    if (payload.size() < kHeaderBytes) return;
    SourcePayload header;
    std::memcpy(&header, payload.data(), kHeaderBytes);
    const std::string_view names = payload.substr(kHeaderBytes);
    const std::string_view function = names.substr(0, header.functionBytes);
    std::vector<SourceSlot>& slots = sourceSlots_[identity / kSourceSlots];
    const std::size_t slot = identity % kSourceSlots;
    slots.resize(std::max(slots.size(), slot + 1));
    slots[slot] = {{text(function), text(names.substr(function.size())), header.line}};
}

void Dictionary::addStackNote(std::string_view note) {
    if (stackNote_ != 0) return;
    stackNote_ = text(note);
    stream_.definitions().stackNotes.push_back({textId(stackNote_)});
}

Index Dictionary::source(std::uint64_t identity) {
    const auto slots = sourceSlots_.find(identity / kSourceSlots);
    const std::size_t slot = identity % kSourceSlots;
    SourceSlot unfilled{};
    SourceSlot& found =
        slots != sourceSlots_.end() && slot < slots->second.size() ? slots->second[slot] : unfilled;
    if (found.index != 0) return found.index;
    const auto [index, isNew] = sources_.intern(found.key);
    if (isNew) stream_.definitions().sources.push_back(sourceDef(index));
    return found.index = index;
}

SourceDef Dictionary::sourceDef(Index source) const {
    const SourceKey& key = sources_.key(source);
    return {sources_.id(source), textId(key.function), textId(key.file), key.line};
}

Index Dictionary::frame(const FramePayload& frame) {
    std::uint64_t word = frame.offset & kOffsetMask;
    if (frame.module == kSourceModule)
        word = kSourceFrame << kOffsetBits | source(frame.offset);
    else if (const auto module = modules_.find(frame.module); module != modules_.end())
        word |= module->second.id << kOffsetBits;
    const auto [index, isNew] = frames_.intern(word);
    if (isNew) stream_.definitions().frames.push_back(frameDef(index));
    return index;
}

FrameDef Dictionary::frameDef(Index frame) const {
    const std::uint64_t word = frames_.key(frame);
    if (word >> kOffsetBits == kSourceFrame)
        return {frames_.id(frame), 0, kSourceOffset + sources_.id(static_cast<Index>(word))};
    return {frames_.id(frame), word >> kOffsetBits, word & kOffsetMask};
}

Index Dictionary::stack(Index caller, const FramePayload& frame) {
    const auto [index, isNew] = stacks_.callee(caller, this->frame(frame));
    if (isNew) stream_.definitions().stacks.push_back(stackDef(index));
    return index;
}

Index Dictionary::stack(std::span<const FramePayload> frames) {
    Index index = 0;
    if (frames.size() > kMaxFrames + (!frames.empty() && isMark(frames.back()) ? 1 : 0)) {
        index = stack(0, {0, kCutStackMark});
        frames = frames.first(kMaxFrames);
    }
    for (std::size_t depth = frames.size(); depth-- > 0;) index = stack(index, frames[depth]);
    return index;
}

std::string_view Dictionary::binaryOf(Index stack) const {
    const Id id = stack == 0 ? 0 : frameDef(stacks_.frameOf(stack)).module;
    for (const auto& [identity, module] : modules_)
        if (module.id == id) return module.path;
    return {};
}

StackDef Dictionary::stackDef(Index stack) const {
    return {stackId(stack), stackId(stacks_.callerOf(stack)), frames_.id(stacks_.frameOf(stack))};
}

Index Dictionary::traits(const Traits& traits) {
    const auto [weight, continues, earlier] = traits.counting;
    if (traits.kind == 0 && traits.stream == 0 && traits.counting == Counting{}) return 0;
    return traits_.intern(TraitsKey{traits.stream, traits.kind, weight, continues, earlier}).index;
}

Traits Dictionary::traitsAt(Index traits) const {
    if (traits == 0) return {};
    const TraitsKey& key = traits_.key(traits);
    return {key.kind, key.stream, {key.weight, key.continues != 0, key.earlier != 0}};
}

std::map<Id, Index> Dictionary::textsWithIds(const std::set<Id>& ids) const {
    std::map<Id, Index> found;
    texts_.forEach([&](Index text) {
        if (ids.contains(textId(text))) found.emplace(textId(text), text);
    });
    return found;
}

Index Dictionary::thread(std::uint64_t serial, std::uint64_t systemId) {
    const auto [index, isNew] = threads_.intern(serial);
    if (!isNew) return index;
    namedThreads_.resize(std::max<std::size_t>(namedThreads_.size(), index + 1));
    namedThreads_[index] = {{threadId(index), systemId}};
    stream_.definitions().threads.push_back(namedThreads_[index].definition);
    return index;
}

void Dictionary::renameThread(Index thread, std::string_view name, bool chose) {
    auto& [definition, choseItsName] = namedThreads_[thread];
    if (choseItsName && !chose) return;
    choseItsName = chose;
    if (definition.name == name) return;
    definition.name = name;
    std::vector<ThreadDef>& pending = stream_.definitions().threads;
    if (!pending.empty() && pending.back().id == definition.id) pending.pop_back();
    pending.push_back(definition);
}

SweptInterner<SiteKey>::Interned Dictionary::internSite(const SiteKey& key) {
    firstSites_.growTo(std::size_t{key.stack} + 1);
    Index& first = firstSites_[key.stack];
    if (first == 0) return {first = sites_.add(key), true};
    if (first != kForgotten && sites_.key(first) == key) return {first, false};
    return sites_.intern(key);
}

SweptInterner<SiteKey>::Interned Dictionary::lookUpSite(const SiteKey& key) {
    const auto site = internSite(key);
    if (site.isNew) stream_.definitions().sites.push_back(siteDef(site.index));
    recentSites_[recentPlaceOf(key)] = {key, site.index};
    return site;
}

SiteDef Dictionary::siteDef(Index site) const {
    const SiteKey& key = sites_.key(site);
    const Traits traits = traitsAt(key.traits);
    return {siteId(site),      key.pool,         stackId(key.stack),    textId(key.label),
            textId(key.owner), textId(key.zone), siteId(key.container), textId(traits.kind),
            traits.stream,     traits.counting};
}

std::size_t Dictionary::size() const {
    return texts_.size() + sources_.size() + frames_.size() + stacks_.size() + threads_.size() +
           sites_.size();
}

std::size_t Dictionary::bytes() const {
    return texts_.bytes() + sources_.bytes() + frames_.bytes() + stacks_.bytes() +
           threads_.bytes() + sites_.bytes() + threads_.size() * sizeof(ThreadDef) +
           sites_.size() * kLedgerBytesPerSite;
}

void Dictionary::markStack(Index stack) {
    for (; stacks_.mark(stack); stack = stacks_.callerOf(stack))
        frames_.mark(stacks_.frameOf(stack));
}

void Dictionary::markSite(Index site) {
    for (; sites_.mark(site); site = sites_.key(site).container) {
        const SiteKey& key = sites_.key(site);
        markStack(key.stack);
        for (const Index text : {key.label, key.owner, key.zone}) markText(text);
        if (traits_.mark(key.traits)) markText(traits_.key(key.traits).kind);
    }
}

void Dictionary::markWhatItNames(const Tally& tally) {
    std::set<Id> names;
    for (const ZoneTotals& zone : tally.zones()) names.insert(zone.name);
    for (const MetricTotals& metric : tally.metrics()) names.insert({metric.zone, metric.name});
    for (const auto& [id, text] : textsWithIds(names)) markText(text);
    for (const OutOfMemory& failure : tally.failures())
        threads_.forEach([&](Index thread) {
            if (threadId(thread) == failure.thread) markThread(thread);
        });
    std::unordered_set<Id> stacks;
    for (const OutOfMemory& failure : tally.failures()) stacks.insert(failure.stack);
    for (const Anomaly& anomaly : tally.anomalies())
        stacks.insert({anomaly.stack, anomaly.earlierStack});
    if (stacks.empty()) return;
    stacks_.forEach([&](Index stack) {
        if (stacks.contains(stackId(stack))) markStack(stack);
    });
}

// Keeps what the remaining frames and threads' slots refer to, and marks its texts.
void Dictionary::sweepSources() {
    if (sourceSlots_.empty() && sources_.size() == 0) return;
    const auto markNames = [this](const SourceKey& key) {
        markText(key.function);
        markText(key.file);
    };
    decltype(sourceSlots_) kept;
    threads_.forEach(
        [&](Index thread) { kept.insert(sourceSlots_.extract(threads_.key(thread))); });
    sourceSlots_ = std::move(kept);
    for (auto& [serial, slots] : sourceSlots_)
        for (SourceSlot& slot : slots) {
            markNames(slot.key);
            slot.index = 0;
        }
    frames_.forEach([this](Index frame) {
        if (const std::uint64_t word = frames_.key(frame); word >> kOffsetBits == kSourceFrame)
            sources_.mark(static_cast<Index>(word));
    });
    sources_.sweep();
    sources_.forEach([&](Index source) { markNames(sources_.key(source)); });
}

// The stacks have been swept.
void Dictionary::sweepSites() {
    sites_.sweep();
    for (Index stack = 0; stack < firstSites_.size(); ++stack) {
        Index& first = firstSites_[stack];
        if (stack != 0 && stackId(stack) == 0)
            first = 0;
        else if (first != 0 && first != kForgotten && siteId(first) == 0)
            first = kForgotten;
    }
    recentSites_.fill({});
}

void Dictionary::sweep() {
    markWhatItNames(stream_.tally());
    markText(stackNote_);
    stacks_.sweep();
    frames_.sweep();
    threads_.sweep();
    sweepSources();
    texts_.sweep();
    traits_.sweep();
    sweepSites();
    sweepAtBytes_ = std::max(kFirstSweepBytes, bytes() * 2);
}

void Dictionary::restate(std::vector<PoolDef> pools,
                         const std::function<void(const Definitions&)>& write) const {
    Definitions chunk{.pools = std::move(pools)};
    const auto add = [&](auto& table, auto definition) {
        table.push_back(std::move(definition));
        if (fillsChunk(chunk)) write(std::exchange(chunk, {}));
    };
    for (const auto& [identity, module] : modules_) add(chunk.modules, module);
    texts_.forEach([&](Index text) { add(chunk.texts, TextDef{textId(text), texts_.key(text)}); });
    if (stackNote_ != 0) add(chunk.stackNotes, StackNote{textId(stackNote_)});
    sources_.forEach([&](Index source) { add(chunk.sources, sourceDef(source)); });
    frames_.forEach([&](Index frame) { add(chunk.frames, frameDef(frame)); });
    for (const Index stack : stacks_.oldestFirst()) add(chunk.stacks, stackDef(stack));
    threads_.forEach([&](Index thread) { add(chunk.threads, namedThreads_[thread].definition); });
    for (const Index site : sitesOldestFirst()) add(chunk.sites, siteDef(site));
    if (rowsOf(chunk) != 0) write(chunk);
}

}  // namespace tidemark::client
