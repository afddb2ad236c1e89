// Each row of events-csv becomes the JSONL record that it stands for.
#include <algorithm>
#include <array>

#include "client/text/csv.hpp"
#include "client/text/utf8.hpp"
#include "server/source/import/formats/one_process.hpp"
#include "server/source/import/formats/python_frame.hpp"
#include "server/source/import/formats/record_reader.hpp"
#include "server/source/import/formats/thread_column.hpp"
#include "server/source/import/syntax/json.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

// A Detail only decorates, so the record's reader gets it as text if it is no number.
enum class CellType { Text, Count, Integer, Real, Detail };

struct CellMapping {
    std::string_view column;
    CellType type;
    std::string_view field;
    std::string_view events;  // those that it is for, between spaces; empty for all others
};

// Of the lines for one column, the first that fits is taken.
constexpr std::array<CellMapping, 24> kCellMappings{{
    {"time_ns", CellType::Integer, "time"},
    {"duration_ns", CellType::Integer, "duration"},
    {"id", CellType::Count, "id"},
    {"address", CellType::Count, "address"},
    {"size", CellType::Count, "size", " alloc keep free live "},
    {"size", CellType::Count, "bytes"},
    {"count", CellType::Count, "events", " loss "},
    {"count", CellType::Count, "count", " anomaly "},
    {"count", CellType::Count, "weight"},
    {"pool", CellType::Text, "name", " pool "},
    {"pool", CellType::Text, "pool"},
    {"inside", CellType::Text, "parent", " pool "},
    {"device", CellType::Detail, "device", " kernel copy memset "},
    {"device", CellType::Integer, "device"},
    {"stream", CellType::Detail, "stream"},
    {"label", CellType::Text, "label", " alloc keep free live pool "},
    {"label", CellType::Text, "text", " mark notice "},
    {"label", CellType::Text, "name"},
    {"owner", CellType::Text, "owner"},
    {"zone", CellType::Text, "zone"},
    {"kind", CellType::Text, "kind"},
    {"value", CellType::Count, "number", " step "},
    {"value", CellType::Real, "value"},
    {"correlation", CellType::Detail, "correlation"},
}};

class EventRows {
public:
    EventRows(Input& input, Table& table, CaptureBuilder& builder)
        : input_(input), table_(table), builder_(builder) {
        for (const CellMapping& mapping : kCellMappings)
            columns_.push_back(table.column(mapping.column));
    }

    Ending read() {
        for (OneProcess process(table_); table_.next();) {
            process.checkRow();
            readRow();
        }
        Ending ending = reader_.finish();
        // The rows lack the scans that a run has.
        protocol::Origin& origin = builder_.process().origin;
        if (origin == protocol::Origin::Run) origin = protocol::Origin::Import;
        ending.ended = ending.ended && !hasGap_;
        return ending;
    }

private:
    using Kind = Tree::Kind;

    Tree& tree() { return json_.tree(); }

    void set(Tree::Id map, std::string_view key, Tree::Id value) {
        tree().append(map, tree().addText(Kind::Text, key));
        tree().append(map, value);
    }

    // The record's reader undoes the escapes of bytes.
    Tree::Id textValue(std::string_view bytes) {
        return tree().addText(Kind::Text, escapeBytes(bytes));
    }

    std::string textIn(const Column& column) const { return csv::textOf(table_.text(column)); }

    void readRow() {
        const std::string event = lowerCase(trimmed(table_.text(event_)));
        if (event.empty()) fail("event is empty");
        if (event == "gap") return noteGap();
        const Tree::Id thread = threadOfRow();
        const std::string_view details = table_.text(details_);
        const Tree::Id record = json_.parse(details.empty() ? "{}" : details);
        if (tree().kind(record) != Kind::Map) fail("details is not a JSON object");
        set(record, "type", textValue(event == "live" && hasGap_ ? "alloc" : event));
        for (const std::string_view mayBeEmpty : {"name", "text"})
            set(record, mayBeEmpty, textValue(""));
        if (const Value earlier = Value(tree(), record, "details")["earlier_stack"])
            set(record, "earlier_stack", stackNumberOf(bytesOf(Decoration(earlier, builder_))));
        copyCells(record, " " + event + " ");

        const bool isGpuWork = event == "kernel" || event == "copy" || event == "memset";
        const Value launch = Value(tree(), record, "details")["launch"];
        const Tree::Id origin = isGpuWork && launch.kind() == Kind::Map ? launch.id() : record;
        if (thread != 0) set(origin, "thread", tree().addNumber(Kind::Unsigned, thread));
        if (!table_.text(stack_).empty()) set(origin, "stack", stackNumberOf(textIn(stack_)));
        if (origin != record && !table_.text(zone_).empty())
            set(origin, "zone", textValue(textIn(zone_)));
        if (event == "free") forgetBlocksLabel(record);
        if (event == "alloc" || event == "keep" || event == "live") rememberLabel();
        reader_.read({tree(), record, "the row"});
    }

    void noteGap() {
        hasGap_ = true;
        builder_.notice(
            "The exported capture had a gap. The CSV lacks the events and peaks in it; jsonl keeps "
            "the figures exact.");
    }

    void copyCells(Tree::Id record, const std::string& event) {
        std::string_view done;
        for (std::size_t index = 0; index < kCellMappings.size(); ++index) {
            const CellMapping& mapping = kCellMappings[index];
            const Column& column = columns_[index];
            if (mapping.column == done || table_.text(column).empty() ||
                (!mapping.events.empty() && mapping.events.find(event) == std::string_view::npos))
                continue;
            done = mapping.column;
            set(record, mapping.field, valueOf(column, mapping.type));
        }
    }

    Tree::Id valueOf(const Column& column, CellType type) {
        switch (type) {
            case CellType::Count: return tree().addNumber(Kind::Unsigned, table_.count(column));
            case CellType::Integer: return tree().addNumber(Kind::Signed, table_.integer(column));
            case CellType::Real:
                try {
                    return tree().addText(Kind::Numeral, fmt::format("{}", table_.real(column)));
                } catch (const Fault&) {
                    return textValue(textIn(column));  // the record's reader counts it
                }
            case CellType::Detail:
                if (const auto number = countIn(table_, column))
                    return tree().addNumber(Kind::Unsigned, *number);
                [[fallthrough]];
            default: return textValue(textIn(column));
        }
    }

    // Defines it at its first row.
    Tree::Id threadOfRow() {
        if (table_.text(thread_).empty() && table_.text(threadName_).empty()) return 0;
        const std::optional<std::uint64_t> number = countIn(table_, thread_);
        const std::uint64_t systemId = number.value_or(0);
        const Column& name = number || !table_.text(threadName_).empty() ? threadName_ : thread_;
        const auto [entry, isNew] =
            threads_.try_emplace({systemId, textIn(name)}, threads_.size() + 1);
        if (isNew) {
            const Tree::Id record = json_.parse(R"({"type":"thread"})");
            set(record, "id", tree().addNumber(Kind::Unsigned, entry->second));
            set(record, "system_id", tree().addNumber(Kind::Unsigned, systemId));
            set(record, "name", textValue(entry->first.second));
            reader_.read({tree(), record, "the row"});
        }
        return entry->second;
    }

    // A free repeats its block's label unless it has one of its own.
    void rememberLabel() {
        if (!table_.text(label_).empty())
            labels_[identifier(table_.text(id_))] = table_.text(label_);
    }
    void forgetBlocksLabel(Tree::Id record) {
        const auto block = labels_.extract(identifier(table_.text(id_)));
        if (block && block.mapped() == table_.text(label_)) set(record, "label", Tree::kNull);
    }

    Tree::Id stackNumberOf(std::string text) {
        const auto [entry, isNew] = stacks_.try_emplace(std::move(text), stacks_.size() + 1);
        if (isNew)
            reader_.names().defineStack(entry->second, stackOf(entry->first));
        else
            input_.excuse(entry->first.size());
        return tree().addNumber(Kind::Unsigned, entry->second);
    }

    Id stackOf(std::string_view text) {
        StackEnd ending = StackEnd::Whole;
        const std::string_view outermost = text.substr(text.rfind(';') + 1);
        for (const StackEnd marked : {StackEnd::Cut, StackEnd::Unfinished})
            if (outermost == stackEndLabel(marked)) ending = marked;
        if (ending != StackEnd::Whole) text.remove_suffix(outermost.size());
        std::vector<Frame> frames;
        for (std::size_t begin = 0; begin < text.size();) {
            const std::size_t end = std::min(text.find(';', begin), text.size());
            frames.push_back(frameOf(text.substr(begin, end - begin)));
            begin = end + 1;
        }
        return builder_.stacks().stack(frames, ending);
    }

    // "function (file:line)", "function" or "module+0xoffset".
    Frame frameOf(std::string_view text) {
        StackTable& stacks = builder_.stacks();
        const std::size_t plus = text.rfind("+0x");
        if (const auto offset =
                plus != text.npos ? digitsValue(text.substr(plus + 3), 16) : std::nullopt)
            return stacks.native({}, stacks.module(text.substr(0, plus)), *offset);
        const std::size_t colon = text.rfind(':');
        const std::size_t open = text.rfind(" (", colon);
        if (!text.ends_with(')') || colon == text.npos || open == text.npos)
            return stacks.named(text);
        const auto line = digitsValue(text.substr(colon + 1, text.size() - colon - 2));
        if (!line) return stacks.named(text);
        return frameOfSource(text.substr(0, open), text.substr(open + 2, colon - open - 2), *line,
                             stacks);
    }

    Input& input_;
    Table& table_;
    CaptureBuilder& builder_;
    RecordReader reader_{builder_};
    JsonParser json_;
    std::vector<Column> columns_;  // one for each mapping
    Column event_ = table_.requiredColumn("event");
    Column id_ = table_.column("id");
    Column thread_ = table_.column("thread");
    Column threadName_ = table_.column("thread_name");
    Column label_ = table_.column("label");
    Column zone_ = table_.column("zone");
    Column details_ = table_.column("details");
    Column stack_ = table_.column("stack");
    std::map<std::pair<std::uint64_t, std::string>, Tree::Id> threads_;
    std::unordered_map<std::string, std::uint64_t> stacks_;
    std::unordered_map<std::string, std::string> labels_;  // of live blocks, by id
    bool hasGap_ = false;
};

}  // namespace

Ending readEventsCsv(Input& input, Table& table, CaptureBuilder& builder) {
    builder.keepChildrenAlive();
    return EventRows(input, table, builder).read();
}

}  // namespace tidemark::server::importing
