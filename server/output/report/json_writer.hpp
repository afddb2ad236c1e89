#pragma once

#include <concepts>
#include <ostream>
#include <string_view>
#include <vector>

namespace tidemark::server {

// Streams one JSON object or array, so that a report with a million frames needs no tree in memory.
class JsonWriter {
public:
    enum class Layout { Indented, OneLine };

    explicit JsonWriter(std::ostream& out) : out_(out) {}

    // Any bytes. What is not UTF-8 becomes U+FFFD, and the output is plain ASCII.
    void value(std::string_view text);
    template <std::integral Number>
    void value(Number number) {
        if constexpr (std::same_as<Number, bool>) {
            literal(number ? "true" : "false");
        } else {
            literal(std::to_string(number));
        }
    }
    // Null unless it is finite.
    void value(double number);
    // A value that is JSON already.
    void literal(std::string_view text);
    void null() { literal("null"); }

    // Names the next value.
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
        open('[', Layout::Indented);
        for (const auto& item : items) writeItem(item);
        close(']');
    }
    template <class Items, class WriteFields>
    void objects(const Items& items, const WriteFields& writeFields,
                 Layout layout = Layout::Indented) {
        array(items, [&](const auto& item) { object([&] { writeFields(item); }, layout); });
    }

private:
    struct Level {
        Layout layout;
        bool empty = true;
    };

    void open(char bracket, Layout layout);
    void close(char bracket);
    void startLine();

    std::ostream& out_;
    std::string buffer_;
    std::vector<Level> levels_;
    bool afterKey_ = false;
};

}  // namespace tidemark::server
