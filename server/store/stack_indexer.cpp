#include "server/store/stack_indexer.hpp"

#include <algorithm>

#include "server/store/checks.hpp"
#include "server/store/hash.hpp"

namespace tidemark::server {
namespace {

std::uint64_t hashOf(const std::string& text) { return std::hash<std::string>()(text); }

std::uint64_t hashOf(const protocol::Symbol& symbol) {
    if (symbol.function.empty() && symbol.file.empty()) return 0;
    return mixHash(mixHash(hashOf(symbol.function), hashOf(symbol.file)), symbol.line);
}

}  // namespace

StackIndexer::StackIndexer(Catalog& catalog) : catalog_(catalog), stacks_(catalog.stacks) {
    moduleOf(0).defined = true;
}

StackIndexer::Module& StackIndexer::moduleOf(protocol::Id id) {
    const auto [entry, isNew] = modules_.try_emplace(id);
    if (isNew) entry->second.index = catalog_.modulePaths.push({});
    catalog_.moduleBuildIds.growTo(catalog_.modulePaths.size());
    return entry->second;
}

AddressIndex StackIndexer::addressOf(protocol::Id module, std::uint64_t offset) {
    Module& owner = moduleOf(module);
    const auto [entry, isNew] = owner.addresses.try_emplace(offset);
    if (isNew) entry->second = catalog_.addresses.push({owner.index, offset});
    return entry->second;
}

AddressIndex StackIndexer::frameOf(protocol::Id module, std::uint64_t offset) {
    RecentFrame& recent = recentFrames_[mixHash(module, offset) & (recentFrames_.size() - 1)];
    if (!recent.address || recent.module != module || recent.offset != offset) {
        require(moduleOf(module).defined, "a stack has an undefined module");
        recent = {module, offset, addressOf(module, offset)};
    }
    return *recent.address;
}

void StackIndexer::define(const protocol::ModuleDef& module) {
    Module& known = moduleOf(module.id);
    if (std::exchange(known.defined, true)) return;
    catalog_.modulePaths.edit(known.index) = module.path;
    catalog_.moduleBuildIds.edit(known.index) = module.buildId;
}

// A line that is defined again under a new id keeps its address, and so its stacks.
void StackIndexer::define(const protocol::SourceDef& source) {
    require(source.id < protocol::kSourceOffset, "a source's id is out of range");
    const TextIndex function = catalog_.textIds.at(source.function);
    const TextIndex file = catalog_.textIds.at(source.file);
    const std::uint64_t offset = protocol::kSourceOffset + source.id;
    Module& none = moduleOf(0);
    if (none.addresses.contains(offset)) return;
    const auto [known, isNew] = sources_.try_emplace({function, file, source.line});
    if (isNew) {
        const protocol::Symbol symbol{0, offset, catalog_.texts[function], catalog_.texts[file],
                                      source.line};
        known->second =
            catalog_.addresses.push({none.index, offset,
                                     std::make_shared<const std::vector<CodeAddress::Line>>(
                                         1, CodeAddress::Line{symbol, hashOf(symbol)})});
    }
    none.addresses.emplace(offset, known->second);
}

void StackIndexer::add(const protocol::StackNote& note) {
    notes_.insert(catalog_.textIds.at(note.text));
}

void StackIndexer::define(const protocol::StackDef& stack) {
    if (catalog_.stackIds.contains(stack.id)) return;
    require(stack.offsets.size() <= protocol::kMaxFrames,
            "a stack is past the limit of 256 frames");
    std::vector<AddressIndex> frames(stack.offsets.size());
    for (std::size_t frame = 0; frame < frames.size(); ++frame)
        frames[frame] = frameOf(stack.modules[frame], stack.offsets[frame]);
    catalog_.stackIds.add(stack.id, stacks_.indexOf(std::move(frames)));
}

void StackIndexer::add(const protocol::Symbols& symbols) {
    std::map<AddressIndex, std::vector<CodeAddress::Line>> linesOf;
    for (const protocol::Symbol& symbol : symbols.symbols) {
        auto& lines = linesOf[addressOf(symbol.module, symbol.offset)];
        if (lines.size() < protocol::kMaxFrames) lines.push_back({symbol, hashOf(symbol)});
    }
    for (auto& [address, lines] : linesOf) setLines(address, std::move(lines));
    for (const protocol::SymbolProblem& problem : symbols.problems) {
        if (problem.message.empty())
            problems_.erase(problem.module);
        else
            problems_[problem.module] = problem.message;
    }
}

void StackIndexer::setLines(AddressIndex address, std::vector<CodeAddress::Line> lines) {
    if (address < texts_.size()) texts_[address].reset();
    auto& known = catalog_.addresses.edit(address).lines;
    constexpr auto kHash = &CodeAddress::Line::hash;
    if (!known)
        symbolsAdded_ = true;
    else if (!std::ranges::equal(*known, lines, {}, kHash, kHash))
        symbolsReplaced_ = true;
    known = std::make_shared<const std::vector<CodeAddress::Line>>(std::move(lines));
}

void StackIndexer::classify() {
    texts_.resize(catalog_.addresses.size());
    if (std::exchange(symbolsReplaced_, false)) {
        catalog_.stackClasses = {};
        firstByText_.clear();
        awaitingSymbols_.clear();
    }
    if (firstByText_.empty()) firstByText_.reserve(catalog_.stacks.size());
    if (std::exchange(symbolsAdded_, false)) {
        const std::vector<StackIndex> stacks = std::exchange(awaitingSymbols_, {});
        for (const StackIndex stack : stacks) {
            const StackClass& old = catalog_.stackClasses[stack];
            if (old.first == stack) firstByText_.erase(old.textHash);
        }
        for (const StackIndex stack : stacks) classify(stack);
    }
    while (catalog_.stackClasses.size() < catalog_.stacks.size())
        classify(catalog_.stackClasses.push({}));
}

StackIndexer::AddressText StackIndexer::textOf(AddressIndex address) const {
    const auto& [module, offset, lines] = catalog_.addresses[address];
    const std::uint64_t nameless = mixHash(hashOf(catalog_.modulePaths[module]), offset);
    if (!lines) return {nameless};
    const auto orNameless = [&](const CodeAddress::Line& line) {
        return line.hash != 0 ? line.hash : nameless;
    };
    AddressText text{orNameless(lines->front()), {}, true};
    for (const CodeAddress::Line& line : std::span(*lines).subspan(1))
        text.outerLines.push_back(orNameless(line));
    return text;
}

void StackIndexer::classify(StackIndex stack) {
    std::uint64_t hash = 0;
    bool complete = true;
    for (const AddressIndex frame : catalog_.stacks[stack]) {
        std::optional<AddressText>& text = texts_[frame];
        if (!text) text = textOf(frame);
        complete = complete && text->hasSymbols;
        hash = mixHash(hash, text->firstLine);
        for (const std::uint64_t line : text->outerLines) hash = mixHash(hash, line);
    }
    if (!complete) awaitingSymbols_.push_back(stack);
    catalog_.stackClasses.edit(stack) = {firstByText_.try_emplace(hash, stack).first->second, hash};
}

protocol::Definitions StackIndexer::codeInUse() const {
    protocol::Definitions code;
    for (const auto& [id, module] : modules_) {
        if (id == 0 || !module.defined) continue;
        code.modules.push_back(
            {id, catalog_.modulePaths[module.index], catalog_.moduleBuildIds[module.index]});
        protocol::StackDef& stack = code.stacks.emplace_back();
        stack.modules.assign(module.addresses.size(), id);
        for (const auto& [offset, address] : module.addresses) stack.offsets.push_back(offset);
    }
    return code;
}

std::vector<std::string> StackIndexer::problems() const {
    std::vector<std::string> messages;
    messages.reserve(notes_.size() + problems_.size());
    for (const TextIndex note : notes_) messages.push_back(catalog_.texts[note]);
    for (const auto& [module, message] : problems_) messages.push_back(message);
    return messages;
}

}  // namespace tidemark::server
