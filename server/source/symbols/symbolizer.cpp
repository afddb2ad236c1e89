#include "server/source/symbols/symbolizer.hpp"

#include <algorithm>
#include <utility>

#include "protocol/tables.hpp"
#include "server/source/symbols/binary.hpp"

namespace tidemark::server {

using namespace protocol;

Symbolizer::Symbolizer(std::filesystem::path debugRoot, BinaryCache* cache)
    : debugRoot_(std::move(debugRoot)), cache_(cache) {}

Symbolizer::~Symbolizer() = default;

bool Symbolizer::needs(ChunkKind kind) {
    return kind == ChunkKind::Process || kind == ChunkKind::Definitions ||
           kind == ChunkKind::Restated || kind == ChunkKind::Symbols;
}

void Symbolizer::observe(ByteView chunk) {
    const auto header = parseChunkHeader(chunk);
    if (!header || !needs(header->kind)) return;
    try {
        const Bytes payload = unpack(chunk);
        if (header->kind == ChunkKind::Process) {
            process_ = decode<Process>(payload);
        } else if (header->kind == ChunkKind::Symbols) {
            observe(decode<Symbols>(payload));
        } else {
            observe(decode<Definitions>(payload));
        }
    } catch (const FormatError&) {
        // The store meets the same chunk, and shows it as a gap.
    }
}

void Symbolizer::observe(const Definitions& definitions) {
    for (const ModuleDef& definition : definitions.modules) {
        Module& module = modules_[definition.id];
        if (!module.definition) module.definition = definition;
    }
    for (const FrameDef& frame : definitions.frames) noteFrame(frame.module, frame.offset);
    for (const WholeStack& stack : definitions.wholeStacks)
        for (std::size_t depth = 0; depth < stack.modules.size(); ++depth)
            noteFrame(stack.modules[depth], stack.offsets[depth]);
}

void Symbolizer::noteFrame(Id moduleId, std::uint64_t offset) {
    if (moduleId == 0) return;
    Module& module = modules_[moduleId];
    if (module.known.insert(offset).second) module.unresolved.insert(offset);
}

void Symbolizer::observe(const Symbols& symbols) {
    for (const Symbol& symbol : symbols.symbols) {
        Module& module = modules_[symbol.module];
        module.known.insert(symbol.offset);
        module.hasLines |= symbol.line != 0;
        if (defers_ && module.knownBetterHere)
            module.unresolved.insert(symbol.offset);
        else
            module.unresolved.erase(symbol.offset);
    }
    for (const SymbolProblem& problem : symbols.problems) {
        modules_[problem.module].problem = problem.message;
    }
}

std::vector<Bytes> Symbolizer::resolve(const std::stop_token& stop) {
    for (auto& [id, module] : modules_) {
        if (defers_ && module.problem.empty() && !module.knownBetterHere) continue;
        const bool deservesRetry =
            (!module.problem.empty() || mayGainLines(module)) && !module.binary;
        if (module.definition && (!module.unresolved.empty() || deservesRetry)) {
            resolve(id, module, stop);
        }
        if (stop.stop_requested()) break;
    }
    return output_.take();
}

// The user has named a folder of debug files, and the module has had only its symbol table so far.
bool Symbolizer::mayGainLines(const Module& module) const {
    return debugRoot_ != kSystemDebugRoot && !module.hasLines && !module.known.empty();
}

void Symbolizer::resolve(Id id, Module& module, const std::stop_token& stop) {
    const bool isFirstLook = !module.binary;
    if (isFirstLook || module.binary->hasChanged()) module.binary = open(*module.definition);
    Binary& binary = *module.binary;
    if (!module.problem.empty() && binary.found() && binary.problem().empty()) {
        module.unresolved.insert(module.known.begin(), module.known.end());
        module.problem.clear();
        module.knownBetterHere = true;
        output_.add({id, ""});
    }

    if (isFirstLook && mayGainLines(module) && binary.hasDebugInfo())
        module.unresolved.insert(module.known.begin(), module.known.end());

    bool lacksNames = !binary.found() && !module.unresolved.empty();
    if (!binary.found()) module.unresolved.clear();
    while (!module.unresolved.empty() && !stop.stop_requested()) {
        const std::uint64_t offset = module.unresolved.extract(module.unresolved.begin()).value();
        std::vector<Symbol> frames = binary.framesAt(offset);
        lacksNames |= frames.back().function.empty();
        output_.add(id, offset, std::move(frames));
    }

    // An earlier problem stands, so that opening a capture again changes nothing. A debug file of
    // another build is told of even if the symbol table has given names, since it costs the lines.
    const bool hasNewMismatch = std::ranges::any_of(binary.mismatches(), [&](const auto& mismatch) {
        return module.problem.find(mismatch) == std::string::npos;
    });
    if (hasNewMismatch || (lacksNames && module.problem.empty() && !binary.problem().empty())) {
        module.problem = binary.problem();
        output_.add({id, binary.problem()});
    }
}

std::vector<std::string> Symbolizer::standingProblems() const {
    std::vector<std::string> standing;
    for (const auto& [id, module] : modules_)
        if (!module.problem.empty()) standing.push_back(module.problem);
    return standing;
}

std::shared_ptr<Binary> Symbolizer::open(const ModuleDef& module) {
    std::shared_ptr<Binary>& binary = binaries_[{module.path, module.buildId}];
    if (binary && binary->hasChanged()) binary.reset();
    if (!binary && cache_ != nullptr) binary = cache_->find(module);
    if (binary) return binary;
    binary = std::make_shared<Binary>(module, process_, debugRoot_);
    if (cache_ != nullptr) cache_->offer(module, binary);
    return binary;
}

}  // namespace tidemark::server
