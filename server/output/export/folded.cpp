#include <map>

#include "client/text/utf8.hpp"
#include "server/output/export/stack_texts.hpp"
#include "server/output/export/stack_weights.hpp"
#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/path_trie.hpp"

namespace tidemark::server {
namespace {

// Holds the lines as a tree, since written out they can be far larger than the capture.
class FoldedLines {
public:
    using Line = PathTrie::Index;  // 0 is empty

    std::uint32_t levelOf(std::string_view name) {
        const auto [entry, isNew] = levels_.try_emplace(foldedName(name), names_.size());
        if (isNew) names_.push_back(entry->first);
        return entry->second;
    }
    Line extend(Line line, std::uint32_t level) { return trie_.childOf(line, level); }
    void weigh(Line line, std::uint64_t weight) {
        weights_.resize(trie_.size());
        weights_[line] += weight;
    }

    // In the order of their bytes.
    void write(ExportRun& run) const {
        Output& output = run.outputs[0];
        std::string start;
        std::vector<Part> parts;
        for (queueChildren(0, 0, parts); !parts.empty();) {
            const Part part = std::move(parts.back());
            parts.pop_back();
            start.resize(part.startBytes);
            start += part.text;
            if (part.text.ends_with(';')) {
                queueChildren(part.line, start.size(), parts);
                continue;
            }
            throwIfStopped(run.stop);
            output.buffer().append(start) += " " + std::to_string(weights_[part.line]) + "\n";
            output.flushIfFull();
        }
    }

private:
    // "name" for a line that ends there, or "name;" for all that go on.
    struct Part {
        std::string text;
        Line line = 0;
        std::size_t startBytes = 0;  // of the text before it
    };

    void queueChildren(Line parent, std::size_t startBytes, std::vector<Part>& parts) const {
        const std::size_t first = parts.size();
        for (Line line = trie_[parent].firstChild; line != 0; line = trie_[line].nextSibling) {
            const std::string name(names_[trie_[line].level]);
            if (weights_[line] != 0) parts.push_back({name, line, startBytes});
            if (trie_[line].firstChild != 0) parts.push_back({name + ';', line, startBytes});
        }
        std::ranges::sort(std::span(parts).subspan(first), std::greater(), &Part::text);
    }

    PathTrie trie_;
    std::vector<std::uint64_t> weights_;  // by line
    std::map<std::string, std::uint32_t> levels_;
    std::vector<std::string_view> names_;  // by level
};

BlockSet::Kind blocksOf(FoldedWeight weight) {
    if (weight == FoldedWeight::PeakBytes) return BlockSet::Kind::LiveAtPeak;
    return weight == FoldedWeight::LiveBytes ? BlockSet::Kind::LiveAtEnd
                                             : BlockSet::Kind::Allocated;
}

void addFoldedStacks(FoldedLines& lines, ProcessExport& process) {
    // Processes of one name must agree on it, or their stacks would not add up.
    const bool namesPools =
        process.pool == 0 && (process.run.isJob() || overviewOf(process.capture).pools.size() > 1);
    FrameMemo<std::uint32_t> levels(process.capture, eachFrame([&](const SourceFrame& frame) {
                                        return lines.levelOf(shortFunction(frame));
                                    }));
    const auto bracketed = [&](FoldedLines::Line line, const std::string& name) {
        return lines.extend(line, lines.levelOf("[" + name + "]"));
    };
    std::vector<HolderGroup> groups = weighStacks(process, blocksOf(process.run.weight));
    if (groups.empty()) return;
    if (namesPools) std::ranges::sort(groups, {}, &HolderGroup::pool);
    StackMemo<FoldedLines::Line, 1> lineOfStack(process.capture.catalog, EndMarks::Visited);
    const FoldedLines::Line top = process.run.isJob() ? bracketed(0, process.listed.row.name) : 0;
    FoldedLines::Line root = top;
    for (const HolderGroup& group : groups) {
        throwIfStopped(process.run.stop);
        if (const auto ofPool = namesPools ? bracketed(top, group.poolName) : top; ofPool != root) {
            root = ofPool;
            lineOfStack.forget();
        }
        FoldedLines::Line line =
            lineOfStack.of(group.stack, [&](FoldedLines::Line outer, AddressIndex address) {
                const std::vector<std::uint32_t>& inner = levels(address);
                if (outer == 0) outer = root;
                for (auto level = inner.rbegin(); level != inner.rend(); ++level)
                    outer = lines.extend(outer, *level);
                return outer;
            });
        if (line == 0) line = bracketed(top, group.poolName);
        if (!group.label.empty()) line = bracketed(line, group.label);
        lines.weigh(line,
                    process.run.weight == FoldedWeight::Allocations ? group.count : group.bytes);
    }
}

}  // namespace

std::string foldedName(std::string_view name) {
    std::string folded = escapeBytes(name);
    for (char& c : folded) c = c == ';' ? ',' : static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    return folded;
}

// The lines of one name are written before the next are made, in the order that they sort in.
void writeFoldedStacks(ExportRun& run) {
    std::map<std::string, std::vector<std::size_t>> byStartOfLine;
    for (const std::size_t index : run.recorded())
        byStartOfLine[foldedName(run.list[index].row.name) + "];"].push_back(index);
    for (const auto& [start, alike] : byStartOfLine) {
        FoldedLines lines;
        for (const std::size_t index : alike)
            run.visit(index, [&](ProcessExport& process) { addFoldedStacks(lines, process); });
        lines.write(run);
    }
}

}  // namespace tidemark::server
