#include "server/source/import/builder/stack_table.hpp"

#include <algorithm>

#include "client/stacks/source_payload.hpp"
#include "client/stream/dictionary.hpp"
#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/limits.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::size_t kMaxImportedModules = 65000;
constexpr std::uint64_t kFirstMadeUpOffset = protocol::kSourceOffset / 2;

std::string_view nameWithinLimit(std::string_view name) {
    return name.substr(0, client::kMaxTextBytes);
}

template <class Number>
void appendBytesOf(std::string& to, Number number) {
    to.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// Laid out as a SourcePayload.
std::string packLine(std::string_view function, std::string_view file, std::uint64_t line) {
    function = nameWithinLimit(function);
    std::string packed;
    appendBytesOf(packed, lineOrZero(line));
    appendBytesOf(packed, static_cast<std::uint32_t>(function.size()));
    return packed.append(function).append(nameWithinLimit(file));
}

// Empty if it is not hexadecimal.
protocol::Bytes bytesOfHex(std::string_view hex) {
    protocol::Bytes bytes;
    for (std::size_t at = 0; at < nameWithinLimit(hex).size(); at += 2) {
        const std::optional<std::uint64_t> byte = digitsValue(hex.substr(at, 2), 16);
        if (!byte) return {};
        bytes.push_back(static_cast<std::uint8_t>(*byte));
    }
    return bytes;
}

}  // namespace

// Modules are numbered as the dictionary numbers them, so an identity is also an id.
std::uint64_t StackTable::module(std::string_view path, std::string_view buildId) {
    if (path.empty()) return 0;
    const auto [entry, isNew] =
        modules_.try_emplace(std::string(nameWithinLimit(path)), modules_.size() + 1);
    if (modules_.size() > kMaxImportedModules) failAtLimit("it", "{} modules", kMaxImportedModules);
    if (!isNew) return entry->second;
    makeRoom_();
    dictionary_.addModule(entry->second, entry->first, bytesOfHex(buildId));
    return entry->second;
}

Frame StackTable::interpreted(std::string_view function, std::string_view file,
                              std::uint64_t line) {
    const Frame next{client::kSourceModule, client::sourceIdentity(1, interpreted_.size())};
    const auto [entry, isNew] = interpreted_.try_emplace(packLine(function, file, line), next);
    if (!isNew) return entry->second;
    countName(entry->first.size());
    makeRoom_();
    dictionary_.addSource(next.offset, entry->first);
    return entry->second;
}

Frame StackTable::native(std::vector<protocol::Symbol> lines, std::uint64_t module,
                         std::uint64_t offset) {
    // Even a nameless address gets a row, or readers would look for its binary on their machine.
    lines.resize(std::clamp<std::size_t>(lines.size(), 1, protocol::kMaxInlinedCalls));
    std::string key;
    appendBytesOf(key, module);
    appendBytesOf(key, offset);
    for (protocol::Symbol& line : lines) {
        line.function.resize(nameWithinLimit(line.function).size());
        line.file.resize(nameWithinLimit(line.file).size());
        appendBytesOf(key, line.file.size());
        key += packLine(line.function, line.file, line.line);
    }
    const auto [entry, isNew] = native_.try_emplace(std::move(key));
    if (!isNew) return entry->second;
    countName(entry->first.size());
    offset %= protocol::kSourceOffset;
    while (!takenAddresses_.emplace(module, offset).second)
        offset = kFirstMadeUpOffset + madeUpOffsets_++;
    symbols_.add(module, offset, std::move(lines));
    return entry->second = {module, offset};
}

Frame StackTable::named(std::string_view function, std::string_view file, std::uint64_t line) {
    return native(
        {{.function = std::string(function), .file = std::string(file), .line = lineOrZero(line)}});
}

protocol::Id StackTable::extend(protocol::Id caller, const Frame& frame) {
    makeRoom_();
    return dictionary_.stack(static_cast<client::Index>(caller), {frame.module, frame.offset});
}

protocol::Id StackTable::markOnly(StackEnd end) {
    return end == StackEnd::Whole ? 0 : extend(0, {0, markOffsetOf(end)});
}

protocol::Id StackTable::stack(std::span<const Frame> frames, StackEnd end) {
    if (frames.size() > protocol::kMaxFrames) {
        frames = frames.first(protocol::kMaxFrames);
        end = StackEnd::Cut;
        ++shortenedStacks_;
    }
    protocol::Id stack = markOnly(end);
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
        stack = extend(stack, *frame);
    hasStacks_ = hasStacks_ || stack != 0;
    return stack;
}

// Stacks that each kept exactly their inner kMaxFrames would share no node. So all are cut at the
// same few depths, which are the multiples of half that limit.
CallPath StackTable::call(CallPath caller, const Frame& frame) {
    constexpr std::uint64_t kHalf = protocol::kMaxFrames / 2;
    if (caller.depth != 0 && caller.depth % kHalf == 0) {
        if (caller.depth > kHalf) caller.stack = caller.shorter;
        caller.shorter = markOnly(StackEnd::Cut);
    }
    return {caller.depth + 1, extend(caller.stack, frame),
            caller.depth >= kHalf ? extend(caller.shorter, frame) : 0};
}

protocol::Id StackTable::stack(const CallPath& path) {
    if (path.depth > protocol::kMaxFrames) ++shortenedStacks_;
    hasStacks_ = hasStacks_ || path.stack != 0;
    return path.stack;
}

// A file can use one long text in any number of frames.
void StackTable::countName(std::size_t bytes) {
    nameBytes_ += bytes;
    if (nameBytes_ > kMaxFrameNameBytes)
        failAtLimit("it", "{} MiB for the names of all frames", kMaxFrameNameBytes >> 20);
}

// Each is filed under a module that does not exist, so no reader tries to mend it.
void StackTable::addProblem(std::string message) {
    message.resize(nameWithinLimit(message).size());
    symbols_.add({kMaxImportedModules + ++problems_, std::move(message)});
}

}  // namespace tidemark::server::importing
