#include "server/import/formats/record_names.hpp"

#include <fmt/format.h>

#include <utility>

#include "protocol/text.hpp"
#include "server/import/syntax/fault.hpp"
#include "server/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::uint64_t kJsonlFormat = 1;

template <class Number>
Number narrowed(const Value& value, Number otherwise = 0) {
    const std::int64_t number = value.integerOr(otherwise);
    if (!std::in_range<Number>(number)) fail("'{}' is out of range", value.name());
    return static_cast<Number>(number);
}

template <class Map>
const auto& definedIn(const Map& map, const Value& id, std::string_view type) {
    const auto found = map.find(id.count());
    if (found == map.end()) fail("{} {} has not been defined", type, id.count());
    return found->second;
}

}  // namespace

std::string bytesOf(const Value& text) { return protocol::unescapeBytes(text.text()); }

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
        builder_.stacks().module(bytesOf(record["path"].required()), record["build_id"].text());
    else if (type == "stack")
        defineStack(record["id"].count(), stackOfFrames(record["frames"].required()));
    else if (type == "site")
        defineSite(record);
    else if (type == "symbol_problem")
        builder_.stacks().addProblem(bytesOf(record["text"].required()));
    else
        return false;
    return true;
}

void RecordNames::defineProcess(const Value& record) {
    if (const std::uint64_t format = record["format"].countOr(kJsonlFormat); format > kJsonlFormat)
        fail("it has format {}, which needs a newer Tidemark", format);
    protocol::Process& process = builder_.process();
    process = {.recordingId = record["recording_id"].countOr(process.recordingId),
               .pid = narrowed<std::uint32_t>(record["pid"]),
               .name = bytesOf(record["name"]),
               .commandLine = bytesOf(record["command_line"]),
               .host = bytesOf(record["host"]),
               .startUnixNs = record["start_unix_ns"].integerOr(process.startUnixNs),
               .stackDepth = narrowed<std::uint32_t>(record["stack_depth"]),
               .forkedFrom = narrowed<std::uint32_t>(record["forked_from"]),
               .sampleBytes = record["sample_bytes"].countOr(0),
               .rank = narrowed(record["rank"], protocol::kNoRank),
               .keepBytes = record["keep_bytes"].countOr(0),
               .origin = protocol::Origin::Import};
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
    Id& thread = threads_[record["id"].count()];
    if (thread == 0) thread = builder_.addThread(record["system_id"].countOr(0), {});
    builder_.renameThread(thread, bytesOf(record["name"]));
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
    if (value.kind() == Tree::Kind::Text) {
        if (const auto id = wholeValue(value.text()); id && threads_.contains(*id))
            return threads_[*id];
        Id& named = threadsByName_[bytesOf(value)];
        return named != 0 ? named : named = builder_.addThread(0, bytesOf(value));
    }
    Id& numbered = threads_[value.count()];
    return numbered != 0 ? numbered : numbered = builder_.addThread(value.count(), {});
}

Id RecordNames::threadOrMain(const Value& value) {
    if (value) return thread(value);
    Id& main = threadsByName_["main"];
    return main != 0 ? main : main = builder_.addThread(0, "main");
}

Id RecordNames::stack(const Value& value) {
    if (!value || value.kind() == Tree::Kind::List) return stackOfFrames(value);
    return value.count() == 0 && !stacks_.contains(0) ? 0 : definedIn(stacks_, value, "stack");
}

Id RecordNames::stackOfFrames(const Value& list) {
    StackTable& table = builder_.stacks();
    std::vector<Frame> frames;
    std::vector<protocol::Symbol> lines;  // of one address
    const std::vector<Value> items = list.items();
    for (const Value& frame : items) {
        if (frame.kind() != Tree::Kind::Map) {
            lines.push_back({.function = bytesOf(frame)});
            frames.push_back(table.native(std::exchange(lines, {})));
            continue;
        }
        const protocol::Symbol line{.function = bytesOf(frame["function"]),
                                    .file = bytesOf(frame["file"]),
                                    .line = narrowed<std::uint32_t>(frame["line"]),
                                    .inlined = frame["inlined"].flag()};
        if (frame["interpreted"].flag()) {
            frames.push_back(table.interpreted(line.function, line.file, line.line));
            continue;
        }
        lines.push_back(line);
        if (line.inlined && &frame != &items.back()) continue;
        frames.push_back(table.native(std::exchange(lines, {}),
                                      table.module(bytesOf(frame["module"])),
                                      frame["offset"].countOr(0)));
    }
    return table.stack(frames);
}

protocol::SiteDef RecordNames::siteFields(const Value& record) {
    return {.pool = pool(record["pool"]),
            .stack = stack(record["stack"]),
            .label = text(record["label"]),
            .owner = text(record["owner"]),
            .zone = text(record["zone"]),
            .kind = text(record["kind"]),
            .stream = record["stream"].countOr(0),
            .counting = {narrowed<std::uint32_t>(record["weight"], 1), record["continues"].flag(),
                         record["earlier"].flag()}};
}

const RecordNames::Site& RecordNames::site(const Value& id) const {
    return definedIn(sites_, id, "site");
}

}  // namespace tidemark::server::importing
