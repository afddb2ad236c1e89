#include "server/output/report/json_writer.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace tidemark::server {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{64} << 10;

bool needsEscape(char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }

}  // namespace

void JsonWriter::value(std::string_view text) {
    if (std::ranges::any_of(text, needsEscape)) {
        literal(nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
    } else {
        literal("\"");
        buffer_.append(text).push_back('"');
    }
}

void JsonWriter::value(double number) { literal(nlohmann::json(number).dump()); }

JsonWriter& JsonWriter::key(std::string_view name) {
    value(name);
    buffer_ += ": ";
    afterKey_ = true;
    return *this;
}

void JsonWriter::literal(std::string_view text) {
    if (!std::exchange(afterKey_, false) && !levels_.empty()) {
        Level& level = levels_.back();
        if (!std::exchange(level.empty, false)) {
            buffer_ += level.layout == Layout::OneLine ? ", " : ",";
        }
        if (level.layout == Layout::Indented) startLine();
    }
    buffer_ += text;
}

void JsonWriter::open(char bracket, Layout layout) {
    literal({&bracket, 1});
    levels_.push_back({layout});
}

void JsonWriter::close(char bracket) {
    const Level level = levels_.back();
    levels_.pop_back();
    if (!level.empty && level.layout == Layout::Indented) startLine();
    buffer_ += bracket;
    if (levels_.empty() || buffer_.size() > kBufferBytes) {
        out_ << buffer_;
        buffer_.clear();
    }
}

void JsonWriter::startLine() {
    buffer_ += '\n';
    buffer_.append(2 * levels_.size(), ' ');
}

}  // namespace tidemark::server
