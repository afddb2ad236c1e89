#include "server/output/report/json_stacks.hpp"

#include <sstream>

namespace tidemark::server {
namespace {

// No capture of format 1 has a deeper stack, so the JSON of those has every frame.
constexpr std::uint32_t kDeepestUnfoldedStack = 256;

bool isTooDeepToList(const Catalog& catalog, StackIndex stack) {
    for (std::uint32_t depth = 0; depth < kDeepestUnfoldedStack && stack != 0; ++depth)
        stack = catalog.stacks[stack].caller;
    return stack != 0 && !isEndMark(catalog, catalog.stacks[stack]);
}

std::string jsonTextOf(const SourceFrame& frame) {
    std::ostringstream text;
    JsonWriter json(text);
    json.object([&] { writeFrameFields(json, frame); }, JsonWriter::Layout::OneLine);
    return text.str();
}

}  // namespace

void writeFrameFields(JsonWriter& json, const SourceFrame& frame) {
    json.field("function", frame.function);
    json.field("file", frame.file);
    json.field("line", frame.line);
    json.field("inlined", frame.inlined);
    json.field("module", frame.module);
    json.field("offset", frame.offset);
    if (frame.repeats > 1) json.field("repeats", frame.repeats);
}

JsonStacks::JsonStacks(const Capture& capture)
    : capture_(capture),
      texts_(capture, eachFrame(jsonTextOf)),
      folded_(capture.catalog),
      endOf_(capture) {}

void JsonStacks::write(JsonWriter& json, std::string_view name, StackIndex stack) {
    if (stack >= capture_.catalog.stacks.size()) stack = 0;
    const auto writeAddress = [&](AddressIndex address, std::uint32_t repeats) {
        if (repeats == 1) {
            for (const std::string& text : texts_(address)) json.literal(text);
            return;
        }
        for (SourceFrame& frame : framesAt(capture_, address)) {
            frame.repeats = repeats;
            json.object([&] { writeFrameFields(json, frame); }, JsonWriter::Layout::OneLine);
        }
    };
    const auto fold = [this](FoldedPaths::Path outer, AddressIndex address) {
        return paths_.addFolding(outer, address);
    };
    json.key(name).open('[');
    if (isTooDeepToList(capture_.catalog, stack)) {
        for (auto path = folded_.of(stack, fold); path != 0; path = paths_[path].outer)
            writeAddress(paths_[path].level, paths_[path].repeats);
    } else {
        for (const AddressIndex address : addressesOf(capture_, stack)) writeAddress(address, 1);
    }
    json.close(']');
    json.field(std::string(name) + "_end", stackEndName(endOf_(stack)));
}

}  // namespace tidemark::server
