// The two JSON forms of the PyTorch profiler's export_memory_timeline(). Both are of one device,
// which they do not name, and put each tensor in a category.
//
//   The plot:    [[microseconds, ...], [[0, bytes of each category, ...], ...]]
//   Raw events:  [[nanoseconds, action, bytes, category], ...]
#include <algorithm>
#include <array>
#include <utility>

#include "server/source/import/builder/sums_as_blocks.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/syntax/json.hpp"

namespace tidemark::server::importing {
namespace {

// In the order of _CATEGORY_TO_COLORS, in torch/profiler/_memory_profiler.py.
constexpr std::array<std::string_view, 8> kTensorCategories{
    "parameter",  "optimizer_state", "input",           "temporary",
    "activation", "gradient",        "autograd_detail", "unknown"};

// So that the tensors from before the profile have an instant to themselves.
constexpr Time kTimelineLeadIn = 1000;

class TorchTimelineReader {
public:
    TorchTimelineReader(Input& input, CaptureBuilder& builder)
        : json_(input),
          builder_(builder),
          pool_(builder.declarePool("torch:timeline", {}, protocol::kHost)) {}

    Ending read() {
        json_.expect('[');
        if (!json_.take(']')) readLists();
        if (!json_.atEnd()) fail("more follows the end of the timeline");
        builder_.notice(
            hasFigures_ ? "A memory timeline does not name its device, so it is shown on the host."
                        : "The timeline is empty. Give export_memory_timeline() the device "
                          "that the tensors are on.");
        return {.time = builder_.now() + protocol::kBlockTimeStep};
    }

private:
    enum RawAction { Preexisting = 1, Create, IncrementVersion, Destroy };
    using Numbers = std::vector<std::int64_t>;
    using Alike = std::pair<std::uint64_t, Id>;  // a size and a category

    // The list's opening bracket has been read. Only the plot's times can fill more than one
    // record.
    Numbers restOfNumbers() {
        Numbers numbers;
        json_.forEachUntil(']', [&] { numbers.push_back(json_.value("a figure").integer()); });
        return numbers;
    }

    // The forms differ only from the second list on, which in the plot is a list of lists.
    void readLists() {
        json_.expect('[');
        const Numbers first = restOfNumbers();
        const bool hasSecond = json_.take(',') && json_.take('[');
        if (hasSecond && (first.empty() || json_.isNext('['))) {
            readPlot(first);
        } else {
            startRawEvents();
            replayRaw(first);
            if (hasSecond) replayRaw(restOfNumbers());
            while (json_.take(',') && json_.take('[')) replayRaw(restOfNumbers());
        }
        json_.take(',');
        json_.expect(']');
    }

    Id categoryNumbered(std::int64_t number) {
        const bool isKnown = number >= 0 && number < std::ssize(kTensorCategories);
        return builder_.text(isKnown ? std::string(kTensorCategories[number])
                                     : fmt::format("category {}", number));
    }

    // What was there before the profile has the time -1.
    Time sinceStart(std::int64_t written, Time nanosecondsEach) {
        constexpr Time kEarliestUnixTime = Time{1} << 60;
        hasFigures_ = true;
        if (written < 0) return 0;
        Time time = 0;
        if (__builtin_mul_overflow(written, nanosecondsEach, &time))
            failAtLimit("a time", "2^63 nanoseconds");
        if (!origin_) {
            origin_ = time;
            if (time > kEarliestUnixTime) builder_.process().startUnixNs = time - kTimelineLeadIn;
        }
        return builder_.checkedTime(time - *origin_) + kTimelineLeadIn;
    }

    void readPlot(const Numbers& times) {
        SumsAsBlocks sums(builder_);
        std::size_t rows = 0;
        json_.forEachUntil(']', [&] {
            if (rows == times.size()) fail("it has more rows of sizes than times");
            json_.expect('[');
            sums.set(sinceStart(times[rows++], 1000), sumsOf(restOfNumbers()));
        });
        if (rows != times.size()) fail("it has {} times, but {} rows of sizes", times.size(), rows);
    }

    // The first column is the plot's baseline. A tensor that ends in another category than it began
    // in leaves that one below zero, so the others give up as much, and the total is PyTorch's.
    Sums sumsOf(Numbers row) {
        if (row.size() != kTensorCategories.size() + 1)
            fail("a row has {} sizes, and PyTorch writes {}", row.size(),
                 kTensorCategories.size() + 1);
        std::int64_t owed = 0;
        for (std::int64_t& bytes : row) {
            if (static_cast<std::uint64_t>(std::abs(bytes)) > protocol::kMaxBlockBytes)
                failAtLimit("a size", "256 TiB");
            if (bytes < 0) owed -= std::exchange(bytes, 0);
        }
        builder_.count("Rows with a category below zero, which was taken from the others",
                       owed != 0 ? 1 : 0);
        Sums sums;
        for (std::int64_t column = std::ssize(row) - 1; column > 0; --column) {
            const std::int64_t taken = std::min(owed, row[column]);
            owed -= taken;
            const Id category = categoryNumbered(column - 1);
            sums[{pool_, 0, category, category}] = row[column] - taken;
        }
        return sums;
    }

    void startRawEvents() {
        builder_.process().origin = protocol::Origin::ImportedWindow;
        builder_.process().unknown = {.lifetimes = true};
        thread_ = builder_.addThread(0, "all threads");
    }

    // A write to a tensor gives two events: its bytes leave one category, and then enter one.
    void replayRaw(const Numbers& event) {
        if (event.size() != 4) fail("an event has {} numbers, and PyTorch writes 4", event.size());
        const std::int64_t action = event[1];
        const std::int64_t bytes = event[2];
        const Alike tensor{std::abs(bytes), categoryNumbered(event[3])};
        if (action < Preexisting || action > Destroy)
            fail("the action is {}, and PyTorch writes 1 to 4", action);
        builder_.advanceTo(sinceStart(event[0], 1));
        const std::optional<Alike> left = std::exchange(leaving_, std::nullopt);
        if (action == IncrementVersion && bytes > 0 && left && left->first == tensor.first) {
            if (*left != tensor) allocate(tensor, {.continues = release(*left)});
            return;
        }
        if (left) release(*left);
        if (action == IncrementVersion && bytes <= 0) {
            if (bytes != 0) leaving_ = tensor;
        } else if (action == Destroy) {
            release(tensor);
        } else {
            allocate(tensor, {.earlier = action != Create});
        }
    }

    void allocate(const Alike& tensor, protocol::Counting counting) {
        const auto [bytes, category] = tensor;
        builder_.allocate(
            thread_, {.pool = pool_, .label = category, .owner = category, .counting = counting},
            live_[tensor].add(addresses_), bytes);
    }

    // Returns whether there was such a tensor. One of its size in another category will do.
    bool release(const Alike& tensor) {
        auto alike = live_.find(tensor);
        if (alike == live_.end()) alike = live_.lower_bound({tensor.first, 0});
        const bool isFound = alike != live_.end() && alike->first.first == tensor.first;
        builder_.release(thread_, pool_, isFound ? *alike->second.takeNewest(addresses_) : 0);
        if (isFound && alike->second.empty()) live_.erase(alike);
        return isFound;
    }

    JsonReader json_;
    CaptureBuilder& builder_;
    PoolId pool_;
    std::optional<Time> origin_;
    bool hasFigures_ = false;
    // Of raw events.
    Id thread_ = 0;
    std::optional<Alike> leaving_;
    std::map<Alike, AlikeBlocks> live_;
    MadeUpAddresses addresses_;
};

}  // namespace

bool startsLikeTorchTimeline(std::string_view start) {
    std::string marks;
    for (std::size_t at = 0; at < start.size() && marks.size() < 3; ++at)
        if (start[at] > ' ') marks += start[at];
    return marks == "[]" || marks.starts_with("[[");
}

Ending readTorchTimeline(Input& input, CaptureBuilder& builder) {
    return TorchTimelineReader(input, builder).read();
}

}  // namespace tidemark::server::importing
