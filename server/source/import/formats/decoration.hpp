// Fields that only decorate a file's figures: names, line numbers, streams, thread ids and the
// like. They never refuse a file. One that cannot be read is taken as missing, and a notice counts
// it.
#pragma once

#include <utility>

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/tree.hpp"

namespace tidemark::server::importing {

void countUnreadableDetail(CaptureBuilder& builder);

// What `parse` returns, or nothing if it throws a Fault.
template <class Parse>
auto ifReadable(CaptureBuilder& builder, Parse parse) -> std::optional<decltype(parse())> {
    try {
        return parse();
    } catch (const Fault&) {
        countUnreadableDetail(builder);
        return std::nullopt;
    }
}

// A stream is a pointer or a handle, which some files write as a negative number.
std::uint64_t parseHandle(std::string_view text, std::string_view name);
std::uint64_t handleOf(const Value& value);

// A Value that throws no Fault.
class Decoration {
public:
    Decoration(const Value& value, CaptureBuilder& builder) : value_(value), builder_(&builder) {}

    const Value& value() const { return value_; }
    explicit operator bool() const { return static_cast<bool>(value_); }

    Decoration operator[](std::string_view key) const;
    std::vector<Decoration> items() const;

    // A number gives its digits.
    std::string text() const;
    bool flag() const;
    std::uint64_t handle() const;
    template <class Number = std::uint64_t>
    Number number(Number otherwise = 0) const {
        const auto parse = [this] {
            if constexpr (std::is_signed_v<Number>)
                return narrowed<Number>(value_.integer());
            else
                return narrowed<Number>(value_.count());
        };
        return value_ ? ifReadable(*builder_, parse).value_or(otherwise) : otherwise;
    }
    // In nanoseconds. Two of them can be added. Nothing if it is missing or negative.
    std::optional<Time> microseconds() const;

private:
    template <class Number, class Wide>
    static Number narrowed(Wide number) {
        if (!std::in_range<Number>(number)) fail("it is out of range");
        return static_cast<Number>(number);
    }

    Value value_;
    CaptureBuilder* builder_;
};

// From [x, y, z].
protocol::Extent extentOf(const Decoration& list);

// Whether two times can lie in one capture. A clock that was never set gives one that cannot.
bool areOnOneClock(Time one, Time other);

}  // namespace tidemark::server::importing
