#include "server/source/import/formats/record_names.hpp"

#include <fmt/format.h>

#include <utility>

#include "client/text/utf8.hpp"
#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::uint64_t kJsonlFormat = 1;

template <class Number>
Number narrowed(const Value& value, Number otherwise = 0) {
    const std::int64_t number = value.integerOr(otherwise);
    if (!std::in_range<Number>(number))
        fail("'{}' is outside its limits of {} and {}", value.name(),
             std::numeric_limits<Number>::min(), std::numeric_limits<Number>::max());
    return static_cast<Number>(number);
}

template <class Map>
const auto& definedIn(const Map& map, const Value& id, std::string_view type) {
    const auto found = map.find(id.count());
    if (found == map.end()) fail("{} {} has not been defined", type, id.count());
    return found->second;
}

StackEnd stackEndIn(const Value& record) {
    using enum StackEnd;
    return static_cast<StackEnd>(choiceOf(
        record["stack_end"], {stackEndName(Whole), stackEndName(Cut), stackEndName(Unfinished)}));
}

}  // namespace

std::string bytesOf(const Value& text) { return unescapeBytes(text.text()); }

std::string bytesOf(const Decoration& text) { return unescapeBytes(text.text()); }

std::size_t choiceOf(const Value& value, std::initializer_list<std::string_view> choices) {
    if (!value) return 0;
    const std::string word = keyword(value.text());
    for (const std::string_view& choice : choices)
        if (keyword(choice) == word) return &choice - choices.begin();
    fail("'{}' is {}, which is not one of {}", value.name(), excerpt(value.text()),
         fmt::join(choices, ", "));
}

std::int32_t deviceOf(const Value& number) { return narrowed<std::int32_t>(number); }

void RecordNames::declareWaitingPools() {
    for (const PoolDeclaration& pool : std::exchange(waitingPools_, {}))
        builder_.nestByAddress(
            builder_.declarePool(pool.name, pool.kind, pool.device, pool.parent));
}

bool RecordNames::define(std::string_view type, const Value& record) {
    if (type != "pool") declareWaitingPools();
    if (type == "pool")
        definePool(record);
    else if (type == "process")
        defineProcess(record);
    else if (type == "thread")
        defineThread(record);
    else if (type == "module")
        builder_.stacks().module(bytesOf(detail(record["path"])),
                                 detail(record["build_id"]).text());
    else if (type == "stack")
        defineStack(record["id"].count(),
                    stackOfFrames(detail(record["frames"]), stackEndIn(record)));
    else if (type == "site")
        defineSite(record);
    else if (type == "symbol_problem")
        builder_.stacks().addProblem(bytesOf(detail(record["text"])));
    else
        return false;
    return true;
}

void RecordNames::defineProcess(const Value& record) {
    if (const std::uint64_t format = record["format"].countOr(kJsonlFormat); format > kJsonlFormat)
        fail("it has format {}, which needs a newer Tidemark", format);
    protocol::Process& process = builder_.process();
    const Decoration details = detail(record);
    process = {.recordingId = details["recording_id"].number(process.recordingId),
               .pid = details["pid"].number<std::uint32_t>(),
               .name = bytesOf(details["name"]),
               .commandLine = bytesOf(details["command_line"]),
               .host = bytesOf(details["host"]),
               .startUnixNs = details["start_unix_ns"].number(process.startUnixNs),
               .stackDepth = details["stack_depth"].number<std::uint32_t>(),
               .forkedFrom = details["forked_from"].number<std::uint32_t>(),
               .sampleBytes = record["sample_bytes"].countOr(0),
               .rank = details["rank"].number(protocol::kNoRank),
               .keepBytes = record["keep_bytes"].countOr(0),
               .origin = protocol::Origin::Import,
               .timeUnit = static_cast<protocol::TimeUnit>(
                   choiceOf(record["time_unit"], {"ns", "instructions", "bytes", "none"})),
               .unknown = {record["unknown_blocks"].flag(), record["unknown_turnover"].flag(),
                           record["unknown_lifetimes"].flag()}};
    if (const Value origin = record["origin"])
        process.origin = static_cast<protocol::Origin>(
            choiceOf(origin, {"unknown", "linked", "run", "import", "imported_window"}));
}

void RecordNames::definePool(const Value& record) {
    pool(record["name"].required());
    const std::int32_t device = narrowed(record["device"], protocol::kHost);
    auto kind = static_cast<protocol::PoolKind>(
        choiceOf(record["kind"], {"host", "pinned", "device", "managed"}));
    if (!record["kind"] && device >= 0) kind = protocol::PoolKind::Device;
    waitingPools_.push_back({bytesOf(record["name"]), kind, device, bytesOf(record["parent"])});
}

void RecordNames::defineThread(const Value& record) {
    const Decoration id = detail(record["id"]);
    const std::optional<std::uint64_t> number = wholeValue(id.text());
    Id& thread = number ? threads_[*number] : threadsByName_[bytesOf(id)];
    if (thread == 0) thread = builder_.addThread(detail(record["system_id"]).number(), {});
    builder_.renameThread(thread, bytesOf(detail(record["name"])));
}

void RecordNames::defineSite(const Value& record) {
    protocol::SiteDef fields = siteFields(record);
    if (record["container"].countOr(0) != 0) fields.container = site(record["container"]).id;
    sites_[record["id"].count()] = {builder_.defineSite(fields), fields.pool,
                                    fields.counting.continues};
}

PoolId RecordNames::pool(const Value& name) {
    return builder_.pool(name ? bytesOf(name) : "default");
}

Id RecordNames::thread(const Value& value) {
    if (!value) return 0;
    const std::string text = bytesOf(detail(value));
    const std::optional<std::uint64_t> id = wholeValue(text);
    if (!id || (value.kind() == Tree::Kind::Text && !threads_.contains(*id))) {
        Id& named = threadsByName_[text];
        return named != 0 ? named : named = builder_.addThread(0, text);
    }
    Id& numbered = threads_[*id];
    return numbered != 0 ? numbered : numbered = builder_.addThread(*id, {});
}

Id RecordNames::threadOrMain(const Value& value) {
    if (value) return thread(value);
    Id& main = threadsByName_["main"];
    return main != 0 ? main : main = builder_.addThread(0, "main");
}

Id RecordNames::stack(const Value& value) {
    if (!value || value.kind() == Tree::Kind::List) return stackOfFrames(detail(value));
    const std::optional<std::uint64_t> id = ifReadable(builder_, [&] { return value.count(); });
    if (!id) return 0;
    const auto found = stacks_.find(*id);
    if (found != stacks_.end()) return found->second;
    if (*id != 0) builder_.count("Uses of a stack that has not been defined, which have no stack");
    return 0;
}

Id RecordNames::stackOfFrames(const Decoration& list, StackEnd end) {
    StackTable& table = builder_.stacks();
    std::vector<Frame> frames;
    std::vector<protocol::Symbol> lines;  // of one address
    const std::vector<Decoration> items = list.items();
    for (const Decoration& frame : items) {
        if (frame.value().kind() != Tree::Kind::Map) {
            lines.push_back({.function = bytesOf(frame)});
            frames.push_back(table.native(std::exchange(lines, {})));
            continue;
        }
        const protocol::Symbol line{.function = bytesOf(frame["function"]),
                                    .file = bytesOf(frame["file"]),
                                    .line = lineOrZero(frame["line"].handle()),
                                    .inlined = frame["inlined"].flag()};
        if (frame["interpreted"].flag()) {
            frames.push_back(table.interpreted(line.function, line.file, line.line));
            continue;
        }
        lines.push_back(line);
        if (line.inlined && &frame != &items.back()) continue;
        frames.push_back(table.native(std::exchange(lines, {}),
                                      table.module(bytesOf(frame["module"])),
                                      frame["offset"].handle()));
    }
    return table.stack(frames, end);
}

protocol::SiteDef RecordNames::siteFields(const Value& record) {
    return {.pool = pool(record["pool"]),
            .stack = stack(record["stack"]),
            .label = text(record["label"]),
            .owner = text(record["owner"]),
            .zone = text(record["zone"]),
            .kind = text(record["kind"]),
            .stream = detail(record["stream"]).handle(),
            .counting = {narrowed<std::uint32_t>(record["weight"], 1), record["continues"].flag(),
                         record["earlier"].flag()}};
}

const RecordNames::Site& RecordNames::site(const Value& id) const {
    return definedIn(sites_, id, "site");
}

}  // namespace tidemark::server::importing
