#include "server/source/import/syntax/json.hpp"

#include <simdjson.h>

#include "client/text/utf8.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {

namespace ondemand = simdjson::ondemand;

namespace {

bool isSpace(char letter) {
    return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
}

// JSON has no such numbers, but Python and PyTorch's profiler write them.
bool isNonFinite(std::string_view token) {
    return token.starts_with("inf") || token.starts_with("Inf") || token.starts_with("NaN");
}

// The UTF-16 unit of the \u escape that `text` starts with.
std::optional<std::uint64_t> escapedUnit(std::string_view text) {
    if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
    return digitsValue(text.substr(2, 4), 16);
}

// The length of the valid escape that `text` starts with, or 0.
std::size_t escapeLength(std::string_view text) {
    if (text.size() > 1 && std::string_view("\"\\/bfnrt").find(text[1]) != text.npos) return 2;
    const std::optional<std::uint64_t> unit = escapedUnit(text);
    if (!unit) return 0;
    if (*unit < 0xd800 || *unit > 0xdfff) return 6;
    const std::uint64_t next = escapedUnit(text.substr(6)).value_or(0);
    return *unit < 0xdc00 && next >= 0xdc00 && next <= 0xdfff ? 12 : 0;
}

// Profilers copy names into JSON as they are: with stray bytes, tabs, or the backslashes of a path.
// This escapes those. A stray byte becomes \xNN, as in docs/reference/jsonl.md.
std::string withValidTexts(std::string_view json) {
    std::string valid;
    for (bool inText = false; !json.empty();) {
        const auto first = static_cast<unsigned char>(json.front());
        const std::size_t length = !inText         ? 1
                                   : first == '\\' ? escapeLength(json)
                                   : first < ' '   ? 0
                                                   : firstCharacter(json).bytes;
        inText = inText != (first == '"');
        if (length != 0)
            valid += json.substr(0, length);
        else
            valid +=
                first < 0x80 ? fmt::format("\\u{:04x}", first) : fmt::format("\\\\x{:02X}", first);
        json.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return valid;
}

// Finds where a value ends, without checking it.
class ValueEnd {
public:
    bool isInside() const { return depth_ != 0 || inText_; }
    std::uint64_t lineBreaks() const { return lineBreaks_; }

    // Goes on from `length`. Returns whether that is now the value's.
    bool find(std::string_view text, std::size_t& length) {
        for (; length < text.size(); ++length) {
            const char letter = text[length];
            if (inText_) {
                if (letter == '\n') fail("a text has no closing quote");
                inText_ = escaped_ || letter != '"';
                escaped_ = !escaped_ && letter == '\\';
                if (inText_) continue;
            } else if (letter == '"') {
                inText_ = true;
                continue;
            } else if (letter == '{' || letter == '[') {
                ++depth_;
                continue;
            } else if (letter == '}' || letter == ']') {
                if (depth_ == 0) return true;
                --depth_;
            } else {
                if (depth_ == 0 && (letter == ',' || isSpace(letter))) return true;
                lineBreaks_ += letter == '\n' ? 1 : 0;
                continue;
            }
            if (depth_ == 0) return ++length, true;
        }
        return false;
    }

private:
    std::size_t depth_ = 0;
    bool inText_ = false;
    bool escaped_ = false;
    std::uint64_t lineBreaks_ = 0;
};

}  // namespace

// The On Demand parser gives numbers as they were written.
struct JsonParser::Copier {
    using Kind = Tree::Kind;

    Tree::Id parse(std::string_view text) {
        if (const auto top = tryToParse(text)) return *top;
        if (const auto top = tryToParse(withValidTexts(text))) return *top;
        fail("{} is not valid JSON", excerpt(text));
    }

    std::optional<Tree::Id> tryToParse(std::string_view text) {
        tree.clear();
        // In a list, since simdjson gives a bare number or text as no `value`.
        padded.assign(1, '[').append(text).append(1, ']');
        padded.reserve(padded.size() + simdjson::SIMDJSON_PADDING);
        try {
            ondemand::document document = parser.iterate(padded, padded.capacity());
            Tree::Id only = Tree::kNull;
            for (ondemand::value item : document.get_array()) only = copy(item, 0);
            return only;
        } catch (const simdjson::simdjson_error&) {
            return std::nullopt;
        }
    }

    Tree::Id copy(ondemand::value value, std::size_t depth) {
        if (depth > kMaxJsonDepth) failAtLimit("the nesting of values", "{} levels", kMaxJsonDepth);
        if (tree.size() > kMaxRecordValues) failAtLimit("a record", "{} values", kMaxRecordValues);
        if (isNonFinite(value.raw_json_token())) return copyToken(value.raw_json_token());
        switch (value.type().value()) {
            case ondemand::json_type::array: {
                const Tree::Id list = tree.addContainer(Kind::List);
                for (ondemand::value item : value.get_array())
                    tree.append(list, copy(item, depth + 1));
                return list;
            }
            case ondemand::json_type::object: {
                const Tree::Id map = tree.addContainer(Kind::Map);
                for (ondemand::field field : value.get_object()) {
                    tree.append(map, tree.addText(Kind::Text, field.unescaped_key().value()));
                    tree.append(map, copy(field.value(), depth + 1));
                }
                return map;
            }
            case ondemand::json_type::string:
                return tree.addText(Kind::Text, value.get_string().value());
            case ondemand::json_type::boolean:
                return tree.addNumber(Kind::Boolean, value.get_bool().value() ? 1 : 0);
            default: return copyToken(value.raw_json_token());
        }
    }

    Tree::Id copyToken(std::string_view token) {
        while (!token.empty() && isSpace(token.back())) token.remove_suffix(1);
        return token == "null" ? Tree::kNull : tree.addText(Kind::Numeral, token);
    }

    Tree& tree;
    ondemand::parser parser;
    std::string padded;
};

JsonParser::JsonParser() : copier_(std::make_unique<Copier>(Copier{tree_, ondemand::parser()})) {}

JsonParser::~JsonParser() = default;

Tree::Id JsonParser::parse(std::string_view text) { return copier_->parse(text); }

std::string_view JsonReader::skipFiller() {
    ByteQueue& bytes = input_.bytes();
    for (bool inComment = false;; bytes.skip(1)) {
        const std::string_view text = bytes.ahead(3);
        inComment = inComment || text.starts_with("//") || isCodeFence(text);
        if (text.empty() || !(inComment || isSpace(text[0]))) {
            input_.setPosition({"line", line_});
            return text;
        }
        if (text[0] == '\n' || (text[0] == '\r' && !text.starts_with("\r\n"))) {
            ++line_;
            inComment = false;
        }
    }
}

bool JsonReader::atEnd() { return skipFiller().empty(); }

bool JsonReader::take(char punctuation) {
    if (!isNext(punctuation)) return false;
    input_.bytes().skip(1);
    return true;
}

void JsonReader::expect(char punctuation) {
    if (take(punctuation)) return;
    if (atEnd()) fail("the JSON is cut short");
    fail("expected '{}' before {}", punctuation, excerpt(skipFiller()));
}

std::size_t JsonReader::lengthOfValue() {
    ValueEnd end;
    std::size_t length = 0;
    for (std::string_view text = skipFiller(); !end.find(text, length);) {
        if (length > kMaxRecordBytes) failAtLimit("a JSON value", "{} MiB", kMaxRecordBytes >> 20);
        text = input_.bytes().ahead(length + 1);
        if (text.size() > length) continue;
        if (end.isInside() || length == 0)
            fail("the JSON is cut short, or lacks a closing bracket");
        break;
    }
    if (length == 0) fail("expected a value before {}", excerpt(skipFiller()));
    line_ += end.lineBreaks();
    return length;
}

Value JsonReader::value(std::string_view name) {
    const std::size_t length = lengthOfValue();
    const Tree::Id top = parser_.parse(input_.bytes().ahead(length).substr(0, length));
    input_.bytes().skip(length);
    return {parser_.tree(), top, name};
}

}  // namespace tidemark::server::importing
