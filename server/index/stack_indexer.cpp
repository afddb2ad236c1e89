#include "server/index/stack_indexer.hpp"

#include <algorithm>

#include "server/base/hash.hpp"
#include "server/model/checks.hpp"

namespace tidemark::server {
namespace {

std::uint64_t hashOf(const std::string& text) { return std::hash<std::string>()(text); }

}  // namespace

StackIndexer::StackIndexer(Catalog& catalog)
    : catalog_(catalog), stacks_(catalog.stacks), names_(catalog.names) {
    moduleOf(0).defined = true;
    depths_.growTo(1);
    catalog_.addresses.push({});  // so that no stack equals the empty one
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
    if (isNew) entry->second = catalog_.addresses.push({offset, owner.index});
    return entry->second;
}

AddressIndex StackIndexer::frameOf(protocol::Id module, std::uint64_t offset) {
    require(moduleOf(module).defined, "a frame has an undefined module");
    const std::size_t known = catalog_.addresses.size();
    const AddressIndex address = addressOf(module, offset);
    if (address == known && module == 0 &&
        (offset == protocol::kCutStackMark || offset == protocol::kUnfinishedStackMark)) {
        // It gets no name, which a suppression or a filter could match; see stack_end.hpp.
        setLines(address, {SourceLine{}});
    }
    return address;
}

StackIndex StackIndexer::stackOf(StackIndex caller, AddressIndex frame) {
    require(depths_[caller] <= protocol::kMaxFrames, "a stack is past the limit of 16,384 frames");
    const StackIndex stack = stacks_.indexOf({caller, frame});
    depths_.growTo(std::size_t{stack} + 1);
    depths_[stack] = depths_[caller] + 1;
    return stack;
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
        known->second = catalog_.addresses.push({offset, none.index});
        setLines(known->second, {{names_.indexOf(catalog_.texts[function]),
                                  names_.indexOf(catalog_.texts[file]), source.line}});
    }
    none.addresses.emplace(offset, known->second);
}

void StackIndexer::add(const protocol::StackNote& note) {
    notes_.insert(catalog_.textIds.at(note.text));
}

void StackIndexer::define(const protocol::FrameDef& frame) {
    if (!frameIds_.contains(frame.id)) frameIds_.add(frame.id, frameOf(frame.module, frame.offset));
}

void StackIndexer::define(const protocol::StackDef& stack) {
    if (catalog_.stackIds.contains(stack.id)) return;
    require(stack.frame != 0, "a stack has no frame");
    catalog_.stackIds.add(stack.id,
                          stackOf(catalog_.stackIds.at(stack.caller), frameIds_.at(stack.frame)));
}

void StackIndexer::define(const protocol::WholeStack& stack, std::size_t depthLimit) {
    if (catalog_.stackIds.contains(stack.id)) return;
    const bool isCut = depthLimit != 0 && stack.offsets.size() == depthLimit;
    StackIndex index = isCut ? stackOf(0, frameOf(0, protocol::kCutStackMark)) : 0;
    for (std::size_t depth = stack.offsets.size(); depth-- > 0;)
        index = stackOf(index, frameOf(stack.modules[depth], stack.offsets[depth]));
    catalog_.stackIds.add(stack.id, index);
}

void StackIndexer::endDefinitions() {
    stacks_.close();
    depths_ = {};
}

void StackIndexer::add(const protocol::Symbols& symbols) {
    std::map<AddressIndex, std::vector<SourceLine>> linesOf;
    for (const protocol::Symbol& symbol : symbols.symbols) {
        auto& lines = linesOf[addressOf(symbol.module, symbol.offset)];
        if (lines.size() < protocol::kMaxInlinedCalls)
            lines.push_back({names_.indexOf(symbol.function), names_.indexOf(symbol.file),
                             symbol.line, symbol.inlined});
    }
    for (const auto& [address, lines] : linesOf) setLines(address, lines);
    for (const protocol::SymbolProblem& problem : symbols.problems) {
        if (problem.message.empty())
            problems_.erase(problem.module);
        else
            problems_[problem.module] = problem.message;
    }
}

void StackIndexer::setLines(AddressIndex address, const std::vector<SourceLine>& lines) {
    CodeAddress& known = catalog_.addresses.edit(address);
    bool isSame = known.endLine - known.firstLine == lines.size();
    for (std::size_t line = 0; isSame && line < lines.size(); ++line)
        isSame = catalog_.lines[known.firstLine + line] == lines[line];
    if (isSame) return;
    // Only an address that classify() has met can have changed a stack's class.
    if (address < texts_.size() && std::exchange(texts_[address], std::nullopt))
        (known.hasLines() ? symbolsReplaced_ : symbolsAdded_) = true;
    known.firstLine = static_cast<std::uint32_t>(catalog_.lines.size());
    for (const SourceLine& line : lines) catalog_.lines.push(line);
    known.endLine = static_cast<std::uint32_t>(catalog_.lines.size());
}

void StackIndexer::classify() {
    texts_.resize(catalog_.addresses.size());
    auto from = static_cast<StackIndex>(catalog_.stackClasses.firsts.size());
    if (std::exchange(symbolsAdded_, false))
        from = std::exchange(firstAwaitingSymbols_, {}).value_or(from);
    if (std::exchange(symbolsReplaced_, false)) from = 0;
    from = std::max<StackIndex>(from, 1);
    const auto stacks = static_cast<StackIndex>(catalog_.stacks.size());
    StackClasses& classes = catalog_.stackClasses;
    if (!firstByText_.hasRoomFor(stacks - from))
        firstByText_.fill(
            std::size_t{stacks} + from, from,
            [&](StackIndex stack) { return stack != 0 && classes.firsts[stack] == stack; },
            [&](StackIndex stack) { return classes.textHashes[stack]; });
    classes.firsts.growTo(stacks);
    classes.textHashes.growTo(stacks);
    // A batch is hashed first, so that its places in the set are fetched together.
    constexpr StackIndex kBatch = 32;
    for (StackIndex first = from; first < stacks; first += kBatch) {
        const StackIndex last = std::min(first + kBatch, stacks);
        for (StackIndex stack = first; stack < last; ++stack) hashText(stack);
        for (StackIndex stack = first; stack < last; ++stack) findClass(stack);
    }
}

StackIndexer::AddressText StackIndexer::textOf(AddressIndex address) const {
    const CodeAddress& code = catalog_.addresses[address];
    const std::uint64_t nameless = mixHash(hashOf(catalog_.modulePaths[code.module]), code.offset);
    if (!code.hasLines()) return {nameless};
    const auto hashOfLine = [&](std::uint32_t index) {
        const SourceLine& line = catalog_.lines[index];
        if (line.function == 0 && line.file == 0) return nameless;
        return mixHash(
            mixHash(hashOf(catalog_.names[line.function]), hashOf(catalog_.names[line.file])),
            line.line);
    };
    AddressText text{hashOfLine(code.firstLine), {}, true};
    for (std::uint32_t line = code.firstLine + 1; line < code.endLine; ++line)
        text.outerLines.push_back(hashOfLine(line));
    return text;
}

void StackIndexer::hashText(StackIndex stack) {
    const auto [caller, frame] = catalog_.stacks[stack];
    std::optional<AddressText>& text = texts_[frame];
    if (!text) text = textOf(frame);
    std::uint64_t hash = catalog_.stackClasses.textHashes[caller];
    for (auto line = text->outerLines.rbegin(); line != text->outerLines.rend(); ++line)
        hash = mixHash(hash, *line);
    hash = mixHash(hash, text->firstLine);
    if (!text->hasSymbols)
        firstAwaitingSymbols_ = std::min(stack, firstAwaitingSymbols_.value_or(stack));
    catalog_.stackClasses.textHashes.edit(stack) = hash;
    firstByText_.expect(hash);
}

void StackIndexer::findClass(StackIndex stack) {
    const std::uint64_t hash = catalog_.stackClasses.textHashes[stack];
    const auto readsTheSame = [&](StackIndex other) {
        return other <= stack && catalog_.stackClasses.textHashes[other] == hash;
    };
    const StackIndex same = firstByText_.findOrAdd(hash, readsTheSame, stack);
    SharedVector<StackIndex>& firsts = catalog_.stackClasses.firsts;
    firsts.edit(stack) = same == stack ? stack : firsts[same];
}

protocol::Definitions StackIndexer::codeInUse() const {
    protocol::Definitions code;
    for (const auto& [id, module] : modules_) {
        if (id == 0 || !module.defined) continue;
        code.modules.push_back(
            {id, catalog_.modulePaths[module.index], catalog_.moduleBuildIds[module.index]});
        for (const auto& [offset, address] : module.addresses)
            code.frames.push_back({address, id, offset});
    }
    return code;
}

std::vector<protocol::ModuleDef> StackIndexer::modulesWithProblems() const {
    std::vector<protocol::ModuleDef> modules;
    for (const auto& [id, message] : problems_)
        if (const auto found = modules_.find(id); found != modules_.end() && found->second.defined)
            modules.push_back({id, catalog_.modulePaths[found->second.index],
                               catalog_.moduleBuildIds[found->second.index]});
    return modules;
}

std::vector<std::string> StackIndexer::problems() const {
    std::vector<std::string> messages;
    messages.reserve(notes_.size() + problems_.size());
    for (const TextIndex note : notes_) messages.push_back(catalog_.texts[note]);
    for (const auto& [module, message] : problems_) messages.push_back(message);
    return messages;
}

}  // namespace tidemark::server
