// heaptrack's lines are a letter and hexadecimal fields. Later lines refer to earlier ones by their
// number among those of that letter: `a` lines count from 0, the others from 1.
#include <algorithm>

#include "server/source/import/builder/made_up_addresses.hpp"
#include "server/source/import/formats/decoration.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::uint64_t kNewestFormat = 3;
constexpr std::uint64_t kFormatWithSizedStrings = 3;
// Development builds wrote this release number and no format, which was 1.
constexpr std::uint64_t kReleaseWithoutFormat = 0x010200;
constexpr std::uint64_t kMaxMilliseconds = std::uint64_t{1} << 39;

class HeaptrackReader {
public:
    HeaptrackReader(Input& input, CaptureBuilder& builder)
        : input_(input),
          builder_(builder),
          pool_(builder.declarePool("malloc", {}, protocol::kHost)) {
        thread_ = builder.addThread(0, "all threads");
        builder.notice(
            "heaptrack keeps no addresses or threads, and reads the clock every 10 ms. Addresses "
            "are made up, and a free ends the newest block of its size and stack.");
    }

    void read(std::string_view line) {
        if (trimmed(line).empty() || isCodeFence(line)) return;
        rest_ = line.substr(1);
        switch (line[0]) {
            case '+': return allocate();
            case '-': return release();
            case 'a': return addShape();
            case 't': return addTrace();
            case 'i': return addInstruction();
            case 's': return addString();
            case 'c': return setClock();
            case 'R': return plotResidentSize();
            case 'v': return readVersion();
            case 'X': return builder_.setCommand(restOfLine());
            case 'I': pageBytes_ = detail().value_or(pageBytes_); return;
            case 'A':
                return builder_.notice(
                    "heaptrack attached to a running program, so earlier blocks are missing.");
            case 'S': return builder_.count("Leak suppressions in the file that are not applied");
            case '#': finished_ = finished_ || line.starts_with("# strings:"); return;
            case 'x':
            case 'm': fail("this is raw heaptrack data; run 'heaptrack --interpret' on it first");
            default: fail("{} is no line of heaptrack's", excerpt(line));
        }
    }

    bool finished() const { return finished_; }

private:
    struct Shape {
        std::uint64_t size = 0;
        Id site = 0;
        AlikeBlocks live;
    };

    bool hasField() const { return !trimmed(rest_).empty(); }

    std::uint64_t field() {
        const std::size_t begin = std::min(rest_.find_first_not_of(' '), rest_.size());
        const std::string_view digits = rest_.substr(begin, rest_.find(' ', begin) - begin);
        rest_.remove_prefix(begin + digits.size());
        return parseHex(digits, "a field");
    }

    std::optional<std::uint64_t> detail() {
        return ifReadable(builder_, [this] { return field(); });
    }

    template <class Item>
    std::size_t indexIn(const std::vector<Item>& items, std::string_view what) {
        const std::uint64_t index = field();
        if (index >= items.size()) fail("{} {:x} has not been defined", what, index);
        return index;
    }

    const std::string& string() {
        return strings_[ifReadable(builder_, [this] {
                            return indexIn(strings_, "string");
                        }).value_or(0)];
    }
    std::string_view restOfLine() const { return rest_.substr(rest_.empty() ? 0 : 1); }

    void readVersion() {
        const std::uint64_t release = field();
        format_ = hasField() ? field() : (release == kReleaseWithoutFormat ? 1 : 0);
        if (format_ == 0 || format_ > kNewestFormat)
            fail("it has heaptrack's format {}; 1 to {} can be read", format_, kNewestFormat);
    }

    void addString() {
        if (format_ >= kFormatWithSizedStrings) {
            // The line's end is trusted over its length, which an editor does not keep up to date.
            const std::optional<std::uint64_t> length = detail();
            if (length && *length < rest_.size() && trimmed(rest_.substr(*length + 1)).empty())
                rest_ = rest_.substr(0, *length + 1);
        }
        strings_.emplace_back(restOfLine().substr(0, kMaxImportedText));
    }

    // Its function may come with no file, and is followed by those that it was inlined into.
    void addInstruction() {
        const std::uint64_t address = detail().value_or(0);
        const std::uint64_t module = builder_.stacks().module(string());
        std::vector<protocol::Symbol> lines;
        while (hasField() && lines.size() < protocol::kMaxInlinedCalls) {
            if (!lines.empty()) lines.back().inlined = true;
            protocol::Symbol& line = lines.emplace_back();
            line.function = string();
            if (!hasField()) break;
            line.file = string();
            line.line = lineOrZero(detail().value_or(0));
        }
        instructions_.push_back(builder_.stacks().native(std::move(lines), module, address));
    }

    void addTrace() {
        const std::size_t instruction = indexIn(instructions_, "instruction");
        const CallPath parent = traces_[indexIn(traces_, "trace")];
        // One with no instruction is the same stack as its parent.
        traces_.push_back(
            instruction != 0 ? builder_.stacks().call(parent, instructions_[instruction]) : parent);
    }

    void addShape() {
        const std::uint64_t size = field();
        const Id stack = builder_.stacks().stack(traces_[indexIn(traces_, "trace")]);
        shapes_.push_back({size, builder_.defineSite({.pool = pool_, .stack = stack})});
    }

    void allocate() {
        Shape& shape = shapes_[indexIn(shapes_, "allocation")];
        builder_.allocateAtSite(thread_, shape.site, shape.live.add(addresses_), shape.size);
    }

    void release() {
        // A tight loop packs to almost nothing, and leaves nothing behind.
        const std::size_t bothLines = 2 * (rest_.size() + 2);
        Shape& shape = shapes_[indexIn(shapes_, "allocation")];
        if (!shape.live.empty()) input_.excuse(bothLines);
        builder_.release(thread_, pool_, shape.live.takeNewest(addresses_).value_or(0));
    }

    void setClock() {
        const std::uint64_t milliseconds = field();
        if (milliseconds > kMaxMilliseconds) failAtLimit("the clock", "17 years from the start");
        builder_.advanceTo(static_cast<Time>(milliseconds) * 1'000'000);
    }

    void plotResidentSize() {
        const std::optional<std::uint64_t> pages = detail();
        if (!pages) return;
        const double bytes = static_cast<double>(*pages) * static_cast<double>(pageBytes_);
        const Id name = builder_.text("Resident (MiB)");
        builder_.timeline().counters.push_back({builder_.now(), name, bytes / (1 << 20)});
    }

    Input& input_;
    CaptureBuilder& builder_;
    PoolId pool_;
    Id thread_ = 0;
    std::string_view rest_;
    std::uint64_t format_ = 0;
    std::uint64_t pageBytes_ = 4096;
    bool finished_ = false;
    std::vector<std::string> strings_{1};
    std::vector<Frame> instructions_{1};
    std::vector<CallPath> traces_{1};
    std::vector<Shape> shapes_;
    MadeUpAddresses addresses_;
};

}  // namespace

bool startsLikeHeaptrack(std::string_view start) {
    if (!start.starts_with("v ")) return false;
    start.remove_prefix(2);
    return digitsValue(start.substr(0, start.find_first_of(" \r\n")), 16).has_value();
}

Ending readHeaptrack(Input& input, CaptureBuilder& builder) {
    HeaptrackReader reader(input, builder);
    while (const auto line = input.nextLine()) reader.read(line->text);
    if (!reader.finished()) builder.notice("The file stops before heaptrack's closing lines.");
    return {reader.finished()};
}

}  // namespace tidemark::server::importing
