#include "server/output/export/jsonl_lines.hpp"

namespace tidemark::server {
namespace {

// Empty for a mark.
std::string jsonOfFrame(const SourceFrame& frame) {
    std::string text;
    if (frame.isMark()) return text;
    JsonWriter json(text);
    json.object([&] {
        if (!frame.function.empty()) json.field("function", frame.function);
        if (!frame.file.empty()) json.field("file", frame.file);
        if (frame.line != 0) json.field("line", frame.line);
        if (!frame.module.empty()) json.field("module", frame.module);
        json.key("offset").hex(frame.offset);
        if (frame.inlined) json.field("inlined", true);
        if (frame.module.empty() && frame.offset >= protocol::kSourceOffset)
            json.field("interpreted", true);
    });
    return text;
}

}  // namespace

JsonLines::JsonLines(const Capture& capture, Output& output)
    : Fields(capture, output.buffer()),
      capture_(capture),
      output_(output),
      frames_(capture, eachFrame(jsonOfFrame)),
      stacks_([this](std::uint64_t id, StackIndex stack) { writeStack(id, stack); }) {}

void JsonLines::stack(std::string_view key, protocol::Id stack) {
    Fields::stack(key, stacks_.numberOf(stack));
}

void JsonLines::writeStack(std::uint64_t id, StackIndex stack) {
    const bool interrupts = lineStart_ != std::string::npos;
    const std::string unfinished = interrupts ? output_.buffer().substr(lineStart_) : "";
    if (interrupts) output_.buffer().resize(lineStart_);
    write("stack", [&](Fields& out) {
        out.number("id", id);
        out.json().key("frames").open('[');
        forEachFrame(capture_, stack, frames_, [&](const std::string& frame) {
            if (!frame.empty()) out.json().literal(frame);
        });
        out.json().close(']');
        if (const StackEnd end = stackEndOf(capture_, stack); end != StackEnd::Whole)
            out.text("stack_end", stackEndName(end));
    });
    if (interrupts) lineStart_ = output_.buffer().size();
    output_.buffer() += unfinished;
}

}  // namespace tidemark::server
