#include "server/source/import/formats/memscope_rows.hpp"

#include <algorithm>
#include <array>

#include "server/source/import/formats/decoration.hpp"
#include "server/source/import/formats/python_frame.hpp"
#include "server/source/import/formats/thread_column.hpp"
#include "server/source/symbols/names.hpp"

namespace tidemark::server::importing {
namespace {

using RowKind = MemscopeRow::Kind;

constexpr std::size_t kMaxAllocators = 64;
// As Unix times, these are 1973 to 2255 in microseconds, and 1970 in nanoseconds.
constexpr Time kLeastMicroseconds = 100'000'000'000'000;
constexpr Time kMostMicroseconds = 9'000'000'000'000'000;

struct RowType {
    std::string_view event;
    std::string_view type;  // empty for any
    RowKind kind;
};

constexpr std::array<RowType, 21> kRowTypes{{
    {"malloc", "", RowKind::Allocate},
    {"free", "", RowKind::Free},
    {"access", "", RowKind::Access},
    {"oplaunch", "atenstart", RowKind::OperatorBegin},
    {"oplaunch", "atbstart", RowKind::OperatorBegin},
    {"oplaunch", "atenend", RowKind::OperatorEnd},
    {"oplaunch", "atbend", RowKind::OperatorEnd},
    {"kernellaunch", "kernelstart", RowKind::OperatorBegin},  // ATB's, on the host
    {"kernellaunch", "kernelend", RowKind::OperatorEnd},
    {"kernellaunch", "kernellaunch", RowKind::KernelLaunch},
    {"kernellaunch", "kernelexecutestart", RowKind::KernelBegin},
    {"kernellaunch", "kernelexecuteend", RowKind::KernelEnd},
    {"mstx", "mark", RowKind::Mark},
    {"mstx", "rangestart", RowKind::RangeBegin},
    {"mstx", "rangeend", RowKind::RangeEnd},
    {"system", "step", RowKind::Step},
    {"system", "starttrace", RowKind::StartTrace},
    {"system", "", RowKind::Mark},
    {"snapshot", "", RowKind::Snapshot},
    {"oomsnapshot", "", RowKind::Snapshot},
    {"oomdetail", "oomtrigger", RowKind::OutOfMemory},
}};

// The database keeps the quotes that the CSV needs.
std::string_view withoutQuotes(std::string_view text) {
    const bool quoted = text.size() >= 2 && text.starts_with('"') && text.ends_with('"');
    return quoted ? text.substr(1, text.size() - 2) : text;
}

// {key:value,key:value}, where a value may hold commas. In the database all of them are quoted.
class Attributes {
public:
    explicit Attributes(std::string_view text) {
        if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
        for (std::size_t colon = text.find(':'); colon != text.npos; colon = text.find(':')) {
            std::size_t end = text.npos;
            for (std::size_t next = colon; end == text.npos && next != text.npos;) {
                const std::size_t from = next;
                next = text.find(':', from + 1);
                const std::size_t comma = text.substr(from, next - from).rfind(',');
                if (next != text.npos && comma != text.npos) end = from + comma;
            }
            const std::string_view pair = text.substr(0, end);
            pairs_.emplace_back(withoutQuotes(trimmed(pair.substr(0, colon))),
                                withoutQuotes(trimmed(pair.substr(colon + 1))));
            text.remove_prefix(std::min(pair.size() + 1, text.size()));
        }
    }

    std::string_view operator[](std::string_view key) const {
        const auto found = std::ranges::find(pairs_, key, &Pair::first);
        return found != pairs_.end() && found->second != "N/A" ? found->second : "";
    }

    // Nothing if it is missing or cannot be read. Releases differ in their keys.
    std::optional<std::uint64_t> count(CaptureBuilder& builder, std::string_view key,
                                       std::string_view otherKey = {}) const {
        if ((*this)[key].empty()) return otherKey.empty() ? std::nullopt : count(builder, otherKey);
        return ifReadable(builder, [&] { return parseCount((*this)[key], key); });
    }

private:
    using Pair = std::pair<std::string_view, std::string_view>;

    std::vector<Pair> pairs_;
};

// From "path(symbol+0x1a) [0x7f00]", as backtrace_symbols() writes it.
Frame backtraceFrameOf(std::string_view line, StackTable& stacks) {
    const std::size_t open = line.rfind('(');
    const std::size_t plus = line.rfind("+0x");
    const std::size_t close = line.rfind(')');
    if (close == line.npos || open > plus || plus > close) return stacks.named(line);
    return stacks.native({{.function = demangle(line.substr(open + 1, plus - open - 1))}},
                         stacks.module(line.substr(0, open)),
                         digitsValue(line.substr(plus + 3, close - plus - 3), 16).value_or(0));
}

class DumpLoader {
public:
    DumpLoader(Input& input, Table& table, CaptureBuilder& builder)
        : input_(input), table_(table), builder_(builder) {}

    MemscopeDump load() {
        while (table_.nextTidied()) readRow();
        dropWhatIsOffTheClock();
        if (inMicroseconds_)
            builder_.notice(
                "The timestamps are too small for nanoseconds, and are taken as microseconds.");
        std::ranges::stable_sort(
            dump_.rows, {}, [](const MemscopeRow& row) { return std::pair(row.time, row.order); });
        return std::move(dump_);
    }

private:
    // A kernel that never ran has a time of 0.
    void dropWhatIsOffTheClock() {
        const auto isOfBlock = [](const MemscopeRow& row) { return row.kind < RowKind::Access; };
        const auto first = std::ranges::find_if(dump_.rows, isOfBlock);
        if (first == dump_.rows.end()) return;
        const auto isOff = [&, usual = first->time](const MemscopeRow& row) {
            return !isOfBlock(row) && !areOnOneClock(row.time, usual);
        };
        builder_.count("Skipped rows that lie years from the blocks",
                       std::erase_if(dump_.rows, isOff));
    }

    std::string_view cell(const Column& column) const {
        const std::string_view text = table_.text(column);
        return text == "N/A" ? "" : text;
    }

    std::uint64_t countOrZero(const Column& column) const {
        const std::string_view text = cell(column);
        const bool isNone = text.empty() || (text.starts_with('-') && identifier(text) == "-1");
        return isNone ? 0 : table_.count(column);
    }

    void readRow() {
        const std::string event = keyword(cell(event_));
        const std::string type = keyword(cell(type_));
        if (event.empty()) fail("Event is {}, which names no event", excerpt(cell(event_)));
        const auto known = std::ranges::find_if(kRowTypes, [&](const RowType& candidate) {
            return candidate.event == event && (candidate.type.empty() || candidate.type == type);
        });
        if (known == kRowTypes.end()) {
            return builder_.count(fmt::format("Skipped rows of event {} and type {}",
                                              excerpt(cell(event_)), excerpt(cell(type_))));
        }
        MemscopeRow row{.order = countIn(table_, id_).value_or(0), .kind = known->kind};
        const auto place = [&] {
            row.time = timeOfRow();
            row.process = static_cast<std::uint32_t>(countOrZero(process_));
            row.device = deviceOfRow();
            const bool hasAddress = row.kind <= RowKind::Access;
            return row.address = hasAddress ? table_.count(pointer_) : 0;
        };
        // No figure depends on the other rows.
        if (row.kind == RowKind::Allocate || row.kind == RowKind::Free)
            place();
        else if (!ifReadable(builder_, place))
            return;
        if (row.process != 0) dump_.processes.insert(row.process);
        row.thread = threads_.threadIn(table_, thread_, row.process);
        row.name = builder_.text(nameOfRow(event));
        describe(row, Attributes(cell(attributes_)));
        dump_.rows.push_back(row);
    }

    Time timeOfRow() {
        const Time time = table_.integer(time_);
        if (time < 0) fail("{} is negative", time_.name);
        if (time < kLeastMicroseconds || time > kMostMicroseconds) return time;
        inMicroseconds_ = true;
        return time * 1000;
    }

    std::optional<std::int32_t> deviceOfRow() const {
        if (cell(device_).empty()) return std::nullopt;
        const std::string word = keyword(cell(device_));
        if (word == "cpu" || word == "host") return protocol::kHost;
        const std::int64_t device = table_.integer(device_);
        if (device >= std::int64_t{protocol::kMaxPools})
            failAtLimit(fmt::format("device {}", device), "{} devices", protocol::kMaxPools);
        return static_cast<std::int32_t>(std::max<std::int64_t>(device, protocol::kHost));
    }

    std::string_view nameOfRow(std::string_view event) const {
        const std::string_view name = withoutQuotes(cell(name_));
        return name.empty() && (event == "system" || event == "kernellaunch") ? cell(type_) : name;
    }

    void describe(MemscopeRow& row, const Attributes& attributes) {
        switch (row.kind) {
            case RowKind::Allocate:
            case RowKind::Free: return describeBlock(row, attributes);
            case RowKind::Access: return describeAccess(row, attributes);
            case RowKind::RangeBegin:
                if (withoutQuotes(cell(name_)) == "step start") row.kind = RowKind::StepRangeBegin;
                return;
            case RowKind::KernelLaunch: row.stack = stackOfRow(); [[fallthrough]];
            case RowKind::KernelBegin:
            case RowKind::KernelEnd:
                row.address = wholeValue(attributes["streamId"]).value_or(0);
                row.size = wholeValue(attributes["taskId"]).value_or(0);
                return;
            case RowKind::Snapshot: return addSnapshot(row, attributes);
            case RowKind::OutOfMemory:
                row.allocator = allocatorNamed("HAL");
                row.size = attributes.count(builder_, "req_size").value_or(0);
                row.stack = stackOfRow();
                return;
            default: return;
        }
    }

    std::uint16_t allocatorNamed(std::string_view name) {
        if (name.empty()) fail("Event Type is empty");
        std::vector<std::string>& names = dump_.allocators;
        std::string upper(name);
        for (char& letter : upper)
            letter = letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
        const auto index = std::ranges::find(names, upper) - names.begin();
        if (index == std::ssize(names)) names.push_back(upper);
        if (names.size() > kMaxAllocators) failAtLimit("it", "{} event types", kMaxAllocators);
        return static_cast<std::uint16_t>(index);
    }

    void describeBlock(MemscopeRow& row, const Attributes& attributes) {
        const bool pinned = attributes["pinned"] == "true" && keyword(cell(type_)) == "host";
        row.allocator = allocatorNamed(pinned ? "HOST_PINNED" : cell(type_));
        row.stack = stackOfRow();
        const std::string& allocator = dump_.allocators[row.allocator];
        if (allocator != "HAL" && !allocator.starts_with("HOST")) {
            row.reserved = attributes.count(builder_, "total");
            row.used = attributes.count(builder_, "used");
        }
        row.shadow = lowerCase(attributes["shadow"]) == "true";
        row.allocation = wholeValue(attributes["allocation_id"]).value_or(0);
        if (row.kind == RowKind::Free) {
            // Older releases give a free a negative size.
            const std::string_view size = attributes["size"];
            row.size = wholeValue(size.substr(size.starts_with('-') ? 1 : 0)).value_or(0);
            return;
        }
        row.size = parseCount(attributes["size"], "the size in Attr");
        std::string owner(attributes["owner"].substr(attributes["owner"].starts_with('@') ? 1 : 0));
        std::ranges::replace(owner, '@', '/');
        row.owner = builder_.text(owner);
        const std::string_view verdict = attributes["inefficient_type"];
        if (row.name == 0)
            row.name = builder_.text(verdict.empty() ? attributes["inefficient"] : verdict);
    }

    void describeAccess(MemscopeRow& row, const Attributes& attributes) {
        const std::string type = keyword(cell(type_));
        if (type == "read") row.access = protocol::AccessKind::Read;
        if (type == "write") row.access = protocol::AccessKind::Write;
        row.allocator = allocatorNamed(attributes["type"].empty() ? "PTA" : attributes["type"]);
    }

    void addSnapshot(MemscopeRow& row, const Attributes& attributes) {
        row.address = dump_.snapshots.size();
        dump_.snapshots.push_back(
            {.device = std::max(row.device.value_or(0), 0),
             .freeBytes = attributes.count(builder_, "free", "free_mem").value_or(0),
             .totalBytes = attributes.count(builder_, "total", "total_mem").value_or(0),
             .reservedBytes = attributes.count(builder_, "reserved").value_or(0),
             .allocatedBytes = attributes.count(builder_, "allocated").value_or(0),
             .peakReservedBytes =
                 attributes.count(builder_, "max_reserved", "peak_reserved").value_or(0),
             .peakAllocatedBytes =
                 attributes.count(builder_, "max_allocated", "peak_allocated").value_or(0)});
    }

    // Both run innermost first, and C's frames lie inside Python's.
    Id stackOfRow() {
        StackTable& stacks = builder_.stacks();
        std::vector<Frame> frames;
        for (const Column* column : {&nativeStack_, &pythonStack_}) {
            for (std::string_view rest = withoutQuotes(cell(*column)); !rest.empty();) {
                const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
                const std::string_view line = trimmed(rest.substr(0, end));
                rest.remove_prefix(std::min(end + 1, rest.size()));
                if (line.empty() || line == "NA") continue;
                const auto python = pythonFrameOf(line, stacks);
                frames.push_back(python ? *python : backtraceFrameOf(line, stacks));
            }
        }
        const Id stack = stacks.stack(frames);
        if (stack <= newestStack_)
            input_.excuse(cell(nativeStack_).size() + cell(pythonStack_).size());
        newestStack_ = std::max(newestStack_, stack);
        return stack;
    }

    Input& input_;
    Table& table_;
    CaptureBuilder& builder_;
    Column id_ = table_.column("ID");
    Column event_ = table_.requiredColumn("Event");
    Column type_ = table_.requiredColumn("Event Type");
    Column name_ = table_.column("Name");
    Column time_ = table_.requiredColumn("Timestamp(ns)");
    Column process_ = table_.requiredColumn("Process Id");
    Column thread_ = table_.column("Thread Id");
    Column device_ = table_.requiredColumn("Device Id");
    Column pointer_ = table_.requiredColumn("Ptr");
    Column attributes_ = table_.requiredColumn("Attr");
    Column pythonStack_ = table_.column("Call Stack(Python)");
    Column nativeStack_ = table_.column("Call Stack(C)");
    MemscopeDump dump_;
    ThreadColumn threads_{builder_};
    Id newestStack_ = 0;
    bool inMicroseconds_ = false;
};

}  // namespace

MemscopeDump loadMemscopeDump(Input& input, Table& table, CaptureBuilder& builder) {
    return DumpLoader(input, table, builder).load();
}

}  // namespace tidemark::server::importing
