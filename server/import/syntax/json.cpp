#include "server/import/syntax/json.hpp"

#include <simdjson.h>

#include "server/import/syntax/words.hpp"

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
        tree.clear();
        // In a list, since simdjson gives a bare number or text as no `value`.
        padded.assign(1, '[').append(text).append(1, ']');
        padded.reserve(padded.size() + simdjson::SIMDJSON_PADDING);
        try {
            ondemand::document document = parser.iterate(padded, padded.capacity());
            Tree::Id only = Tree::kNull;
            for (ondemand::value item : document.get_array()) only = copy(item, 0);
            return only;
        } catch (const simdjson::simdjson_error& error) {
            if (error.error() == simdjson::UTF8_ERROR) fail("the text is not valid UTF-8");
            fail("{} is not valid JSON", excerpt(text));
        }
    }

    Tree::Id copy(ondemand::value value, std::size_t depth) {
        if (depth > kMaxJsonDepth) fail("values are nested over {} deep", kMaxJsonDepth);
        if (tree.size() > kMaxRecordValues) fail("a record has over {} values", kMaxRecordValues);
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
    if (!skipFiller().starts_with(punctuation)) return false;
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
        if (length > kMaxRecordBytes)
            fail("a value has no end within {} MiB", kMaxRecordBytes >> 20);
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
