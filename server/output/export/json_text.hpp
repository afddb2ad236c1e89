// Appends compact JSON to a string. Unlike the report's, its text stands for any bytes.
#pragma once

#include <fmt/format.h>

#include <string>

namespace tidemark::server {

class JsonText {
public:
    // Commas go by the last character of `out`, so it may be emptied only after a line.
    explicit JsonText(std::string& out) : out_(out) {}

    // `name` needs no escapes.
    JsonText& key(std::string_view name) {
        separate();
        out_.append(1, '"').append(name).append("\":");
        return *this;
    }
    JsonText& open(char bracket) { return raw({&bracket, 1}); }
    void close(char bracket) { out_ += bracket; }

    template <std::integral Number>
    void number(Number value) {
        const fmt::format_int digits(value);
        raw({digits.data(), digits.size()});
    }
    // Infinities and NaN become strings.
    void real(double value);
    // A string, since many readers keep only 53 bits of a number.
    void hex(std::uint64_t value);
    void text(std::string_view bytes);
    // Some JSON that was made earlier.
    JsonText& raw(std::string_view json) {
        separate();
        out_ += json;
        return *this;
    }

private:
    void separate() {
        const char last = out_.empty() ? '\n' : out_.back();
        if (last != '{' && last != '[' && last != ':' && last != '\n') out_ += ',';
    }

    std::string& out_;
};

}  // namespace tidemark::server
