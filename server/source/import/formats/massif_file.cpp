#include "server/source/import/formats/massif_file.hpp"

#include <algorithm>

#include "server/model/checks.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::uint64_t kNanosecondsPerMillisecond = 1'000'000;
// massif's tree grows from the allocator outwards, so its stacks share no outer frames, and each
// has to be built whole. massif writes at most 200 frames, so no real file needs more than this.
constexpr std::size_t kFramesPerLine = 256;

// From "0x109156: table (p.c:5)", "0x4011AB: ??? (in /lib/ld.so)" or "0x1: ???".
Frame massifFrameOf(std::string_view text, StackTable& stacks) {
    std::uint64_t address = 0;
    if (const std::size_t colon = text.find(": "); text.starts_with("0x") && colon != text.npos) {
        address = digitsValue(text.substr(2, colon - 2), 16).value_or(0);
        text.remove_prefix(colon + 2);
    }
    protocol::Symbol symbol;
    std::uint64_t module = 0;
    if (text.ends_with(')')) {
        const std::string_view open = text.substr(0, text.size() - 1);
        const std::size_t inModule = open.find(" (in /");
        const std::size_t inFile = open.rfind(" (");
        const std::size_t colon = open.rfind(':');
        const auto line = colon != open.npos ? digitsValue(open.substr(colon + 1)) : std::nullopt;
        if (inModule != open.npos) {
            module = stacks.module(open.substr(open.find('/', inModule)));
            text = open.substr(0, inModule);
        } else if (line && inFile < colon) {
            symbol.file = open.substr(inFile + 2, colon - inFile - 2);
            symbol.line = lineOrZero(*line);
            text = open.substr(0, inFile);
        }
    }
    // Valgrind gives this name to the C library's frames that call main().
    if (text != "???") symbol.function = text == "(below main)" ? "__libc_start_main" : text;
    return stacks.native({std::move(symbol)}, module, address);
}

class MassifLoader {
public:
    MassifLoader(Input& input, CaptureBuilder& builder) : input_(input), builder_(builder) {}

    MassifFile load() {
        advance();
        readHeader();
        while (line_) {
            MassifSnapshot snapshot;
            if (!readSnapshot(snapshot)) {
                file_.isWhole = false;
                break;
            }
            file_.snapshots.push_back(std::move(snapshot));
        }
        input_.setPosition({});
        return std::move(file_);
    }

private:
    // A node of the tree, with what its children have not yet taken of it.
    struct OpenNode {
        std::uint64_t children = 0;
        std::uint64_t bytes = 0;
        std::size_t frames = 0;  // of `path`, up to this node
        bool isRest = false;     // it sums the callers that massif left out as too small
    };

    // Moves to the next line that holds anything.
    void advance() {
        while (const auto next = input_.nextLine()) {
            isLineWhole_ = !next->end.empty();
            text_ = withPlainSpaces(trimmed(next->text));
            line_ = text_;
            if (!text_.empty() && !text_.starts_with('#') && !isCodeFence(text_)) return;
        }
        line_.reset();
    }

    // What follows `key` and its separator, if the line has that key.
    std::optional<std::string_view> valueOf(std::string_view key, char separator) const {
        const std::size_t end = line_->find(separator);
        if (end == line_->npos || lowerCase(trimmed(line_->substr(0, end))) != lowerCase(key))
            return std::nullopt;
        return trimmed(line_->substr(end + 1));
    }

    // A command's arguments may span lines, so lines that say nothing known are passed over.
    void readHeader() {
        std::optional<std::string> unit;
        for (; line_ && !(unit && valueOf("snapshot", '=')); advance()) {
            if (const auto options = valueOf("desc", ':'))
                file_.countsPages = options->find("--pages-as-heap=yes") != options->npos;
            if (const auto command = valueOf("cmd", ':')) builder_.setCommand(*command);
            if (const auto written = valueOf("time_unit", ':')) unit = lowerCase(*written);
        }
        if (!unit) fail("it has no line 'time_unit:'");
        if (unit != "i" && unit != "ms" && unit != "b")
            fail("its time_unit is {}, which is not i, ms or B", excerpt(*unit));
        timeScale_ = unit == "ms" ? kNanosecondsPerMillisecond : 1;
        if (unit == "i") builder_.process().timeUnit = protocol::TimeUnit::Instructions;
        if (unit == "b") builder_.process().timeUnit = protocol::TimeUnit::BytesOfWork;
    }

    // Nothing if the file ends first.
    std::optional<std::string> takeField(std::string_view key) {
        if (!line_) return std::nullopt;
        const std::optional<std::string_view> value = valueOf(key, '=');
        if (!isLineWhole_ && value != "empty") return std::nullopt;
        if (!value) fail("expected '{}=' in place of {}", key, excerpt(*line_));
        return std::string(*value);
    }

    bool readNumber(std::string_view key, std::uint64_t& number) {
        const std::optional<std::string> value = takeField(key);
        if (!value) return false;
        number = parseCount(*value, key);
        if (key.ends_with("_B") && number > protocol::kMaxBlockBytes) failAtLimit(key, "256 TiB");
        if (key == "time" && number > kMaxTime / 2 / timeScale_)
            failAtLimit(key, "{}", kMaxTime / 2 / timeScale_);
        advance();
        return true;
    }

    // Returns false if the file stops inside it.
    bool readSnapshot(MassifSnapshot& snapshot) {
        const std::optional<std::string> number = takeField("snapshot");
        if (!number) return false;
        snapshot.number = wholeValue(*number).value_or(file_.snapshots.size());
        advance();
        std::uint64_t time = 0;
        if (!readNumber("time", time) || !readNumber("mem_heap_B", snapshot.heapBytes) ||
            !readNumber("mem_heap_extra_B", snapshot.extraBytes) ||
            !readNumber("mem_stacks_B", snapshot.stackBytes))
            return false;
        snapshot.time = static_cast<Time>(time * timeScale_);
        const std::optional<std::string> tree = takeField("heap_tree");
        if (!tree) return false;
        advance();
        return lowerCase(*tree) == "empty" ||
               readTree(snapshot.heapBytes, snapshot.stacks.emplace());
    }

    // Each line is "n2: 4096 0x109156: table (p.c:5)", and its 2 children follow it. They are its
    // callers. The root stands for the allocator.
    bool readTree(std::uint64_t heapBytes, MassifStacks& stacks) {
        std::vector<OpenNode> open{{1, heapBytes}};
        std::vector<Frame> path;
        while (!open.empty()) {
            OpenNode& parent = open.back();
            path.resize(parent.frames);
            if (parent.children == 0) {
                if (parent.bytes != 0) stacks[stackOf(path, parent.isRest)] += parent.bytes;
                open.pop_back();
                continue;
            }
            if (!line_) return false;
            const std::size_t colon = line_->find(':');
            const std::string_view rest =
                trimmed(line_->substr(std::min(colon, line_->size() - 1) + 1));
            const std::size_t space = std::min(rest.find(' '), rest.size());
            const auto children = digitsValue(line_->substr(1, colon - 1));
            if (!isLineWhole_ && (!children || space == rest.size())) return false;
            if (!line_->starts_with('n') || !children)
                fail("expected a line of the heap's tree in place of {}", excerpt(*line_));
            const std::uint64_t bytes = parseCount(rest.substr(0, space), "the size");
            if (bytes > parent.bytes)
                fail("this line and those beside it hold more than their parent");
            --parent.children;
            parent.bytes -= bytes;
            const std::string_view name = trimmed(rest.substr(space));
            const bool isRoot = open.size() == 1;
            if (isRoot && name.starts_with("(page allocation")) file_.countsPages = true;
            const bool isRest = name.starts_with("in ") && name.find("threshold") != name.npos;
            if (!isRoot && !isRest && path.size() <= protocol::kMaxFrames)
                path.push_back(massifFrameOf(name, builder_.stacks()));
            open.push_back({*children, bytes, path.size(), isRest});
            framesAllowed_ += kFramesPerLine;
            advance();
        }
        return true;
    }

    Id stackOf(std::span<const Frame> path, bool lacksCallers) {
        const std::size_t kept = std::min(path.size(), std::max(framesAllowed_, kFramesPerLine));
        framesAllowed_ -= std::min(framesAllowed_, kept);
        const bool isCut = kept < path.size() || (lacksCallers && !path.empty());
        return builder_.stacks().stack(path.first(kept), isCut ? StackEnd::Cut : StackEnd::Whole);
    }

    Input& input_;
    CaptureBuilder& builder_;
    MassifFile file_;
    std::string text_;
    std::optional<std::string_view> line_;  // `text_`, or nothing at the end of the file
    bool isLineWhole_ = true;
    std::uint64_t timeScale_ = 1;
    std::size_t framesAllowed_ = 0;
};

}  // namespace

MassifFile loadMassifFile(Input& input, CaptureBuilder& builder) {
    return MassifLoader(input, builder).load();
}

}  // namespace tidemark::server::importing
