// The CSV of RMM's logging_resource_adaptor. It logs a free before making it and an allocation
// after, so the order of rows is right even where threads' times overlap.
#include <algorithm>

#include "server/source/import/formats/decoration.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/formats/thread_column.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr Time kSecond = 1'000'000'000;
constexpr Time kDay = 86'400 * kSecond;

// HH:MM:SS.ffffff. Older releases have a colon before the fraction.
Time timeOfDay(std::string_view text) {
    std::string_view rest = text;
    const auto takeBelow = [&](std::uint64_t limit) {
        const std::size_t end = std::min(rest.find_first_of(":.,"), rest.size());
        const auto value = digitsValue(rest.substr(0, end));
        const bool isLast = limit == 61;
        if (!value || *value >= limit || (!isLast && !rest.substr(end).starts_with(':')))
            fail("Time is {}, which is not HH:MM:SS.ffffff", excerpt(text));
        rest.remove_prefix(std::min(end + 1, rest.size()));
        return static_cast<Time>(*value);
    };
    const Time hours = takeBelow(24);
    const Time minutes = hours * 60 + takeBelow(60);
    const Time seconds = minutes * 60 + takeBelow(61);
    if (!rest.empty() && !digitsValue(rest))
        fail("Time is {}, which is not HH:MM:SS.ffffff", excerpt(text));
    return seconds * kSecond + parseScaled("0." + std::string(rest), 9, "Time");
}

// RMM's Python package puts ".devN" in the name of each device's log.
std::optional<std::int32_t> deviceInName(const std::filesystem::path& path) {
    constexpr std::string_view kMarker = ".dev";
    const std::string name = path.filename();
    const std::size_t marker = name.rfind(kMarker);
    if (marker == std::string::npos) return std::nullopt;
    const std::string_view rest = std::string_view(name).substr(marker + kMarker.size());
    const auto device = digitsValue(rest.substr(0, rest.find('.')));
    return device && *device < protocol::kMaxPools ? std::optional<std::int32_t>(*device)
                                                   : std::nullopt;
}

class RmmReader {
public:
    RmmReader(Table& table, CaptureBuilder& builder, std::int32_t device)
        : table_(table),
          builder_(builder),
          pool_(builder.declarePool(fmt::format("rmm:{}", device), protocol::PoolKind::Device,
                                    device)) {}

    void readRow() {
        advanceClock();
        const Id thread = threadOfRow();
        const std::string action = keyword(table_.text(action_));

        if (action == "allocatefailure")
            return builder_.failAllocation(
                {.thread = thread, .pool = pool_, .bytes = table_.count(size_)});
        if (action != "allocate" && action != "free") {
            fail("Action is {}, which is not allocate, free or allocate failure",
                 excerpt(table_.text(action_)));
        }
        const std::uint64_t address = pointerIn(pointer_);
        if (address == 0) return builder_.count("Rows with a null pointer that were skipped");
        if (action == "free") return builder_.release(thread, pool_, address);
        const auto stream = ifReadable(builder_, [this] { return pointerIn(stream_); });
        builder_.allocate(thread, {.pool = pool_, .stream = stream.value_or(0)}, address,
                          table_.count(size_));
    }

private:
    // The log has no date, so of the days that a time could lie in, it is in the nearest.
    void advanceClock() {
        const Time time = timeOfDay(table_.text(time_));
        if (!midnight_) midnight_ = -time;
        if (*midnight_ + time < builder_.now() - kDay / 2) *midnight_ += kDay;
        const bool isBeforeMidnight = *midnight_ + time > builder_.now() + kDay - 60 * kSecond;
        builder_.advanceTo(*midnight_ + time - (isBeforeMidnight ? kDay : 0));
    }

    Id threadOfRow() { return threads_.threadIn(table_, thread_); }

    std::uint64_t pointerIn(const Column& column) const {
        const std::string_view text = table_.text(column);
        return !column.index || text == "(nil)" ? 0 : parseHex(text, column.name);
    }

    Table& table_;
    CaptureBuilder& builder_;
    PoolId pool_;
    Column thread_ = table_.column("Thread");
    Column time_ = table_.requiredColumn("Time");
    Column action_ = table_.requiredColumn("Action");
    Column pointer_ = table_.requiredColumn("Pointer");
    Column size_ = table_.requiredColumn("Size");
    Column stream_ = table_.column("Stream");
    std::optional<Time> midnight_;  // the last one, on the capture's clock
    ThreadColumn threads_{builder_};
};

}  // namespace

Ending readRmmLog(Input& input, Table& table, CaptureBuilder& builder) {
    const auto device = deviceInName(input.file().name());
    if (!device) builder.notice("An RMM log does not name its device, so 0 is assumed.");
    RmmReader reader(table, builder, device.value_or(0));
    while (table.nextTidied()) reader.readRow();
    return {};
}

}  // namespace tidemark::server::importing
