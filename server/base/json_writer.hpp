// Writes JSON as it goes, so that an answer with a million frames needs no tree in memory.
#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace tidemark::server {

class JsonWriter {
public:
    enum class Layout { Indented, OneLine };

    // For a report: one object or array, laid out for reading, in plain ASCII. Text that is not
    // UTF-8 becomes U+FFFD, and a number that is not finite becomes null.
    explicit JsonWriter(std::ostream& stream) : stream_(&stream), out_(buffer_) {}
    // For an export, which must lose nothing: appends to `out`, with no spaces. Text is written as
    // by escapeBytes(), and a number that is not finite as "inf", "-inf" or "nan". Commas go by the
    // last character of `out`, so the caller may add to it, and may empty it after a line.
    explicit JsonWriter(std::string& out) : out_(out) {}
    JsonWriter(const JsonWriter&) = delete;

    void value(std::string_view text);
    template <std::integral Number>
    void value(Number number) {
        if constexpr (std::same_as<Number, bool>) {
            literal(number ? "true" : "false");
        } else {
            const fmt::format_int digits(number);
            literal({digits.data(), digits.size()});
        }
    }
    void value(double number);
    // A string, since many readers keep only 53 bits of a number.
    void hex(std::uint64_t number);
    // Text that is JSON already.
    void literal(std::string_view text) {
        separate();
        out_ += text;
    }
    void null() { literal("null"); }

    // Names the next value. An export's names need no escapes.
    JsonWriter& key(std::string_view name);
    template <class Value>
    void field(std::string_view name, const Value& contents) {
        key(name).value(contents);
    }

    template <class Value>
    void fieldOrNull(std::string_view name, const Value* contents) {
        contents != nullptr ? field(name, *contents) : key(name).null();
    }
    template <class Value>
    void fieldIf(bool isKnown, std::string_view name, const Value& contents) {
        fieldOrNull(name, isKnown ? &contents : nullptr);
    }
    template <class Values>
    void values(const Values& contents) {
        array(contents, [&](const auto& item) { value(item); });
    }

    template <class WriteFields>
    void object(const WriteFields& writeFields, Layout layout = Layout::Indented) {
        open('{', layout);
        writeFields();
        close('}');
    }
    template <class Items, class WriteItem>
    void array(const Items& items, const WriteItem& writeItem) {
        open('[');
        for (const auto& item : items) writeItem(item);
        close(']');
    }
    template <class Items, class WriteFields>
    void objects(const Items& items, const WriteFields& writeFields,
                 Layout layout = Layout::Indented) {
        array(items, [&](const auto& item) { object([&] { writeFields(item); }, layout); });
    }

    JsonWriter& open(char bracket, Layout layout = Layout::Indented);
    void close(char bracket);

private:
    bool isReport() const { return stream_ != nullptr; }
    void separate();
    void startLine();
    void appendEscaped(std::string_view text);

    std::ostream* stream_ = nullptr;
    std::string buffer_;
    std::string& out_;
    std::vector<Layout> levels_;  // of a report's open objects and arrays
};

}  // namespace tidemark::server
