#include "server/source/import/formats/decoration.hpp"

#include "server/model/checks.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {

void countUnreadableDetail(CaptureBuilder& builder) {
    builder.count("Names, line numbers, ids and other details that could not be read");
}

std::uint64_t parseHandle(std::string_view text, std::string_view name) {
    return text.starts_with('-') ? static_cast<std::uint64_t>(parseInteger(text, name))
                                 : parseCount(text, name);
}

std::uint64_t handleOf(const Value& value) {
    if (value.kind() == Tree::Kind::Unsigned) return value.count();
    return parseHandle(value.numeral(), value.name());
}

Decoration Decoration::operator[](std::string_view key) const {
    return {ifReadable(*builder_, [&] { return value_[key]; }).value_or(value_.missing()),
            *builder_};
}

std::vector<Decoration> Decoration::items() const {
    std::vector<Decoration> all;
    if (const auto values = ifReadable(*builder_, [this] { return value_.items(); }))
        for (const Value& item : *values) all.emplace_back(item, *builder_);
    return all;
}

std::string Decoration::text() const {
    if (value_.kind() == Tree::Kind::Signed || value_.kind() == Tree::Kind::Unsigned)
        return value_.numeral();
    return std::string(ifReadable(*builder_, [this] { return value_.text(); }).value_or(""));
}

bool Decoration::flag() const {
    if (value_.kind() == Tree::Kind::Boolean) return value_.flag();
    return value_ && (lowerCase(text()) == "true" || text() == "1");
}

std::uint64_t Decoration::handle() const {
    return value_ ? ifReadable(*builder_, [this] { return handleOf(value_); }).value_or(0) : 0;
}

std::optional<Time> Decoration::microseconds() const {
    constexpr Time kLatest = Time{1} << 62;
    if (!value_) return std::nullopt;
    const std::optional<Time> time = ifReadable(*builder_, [this] { return value_.scaled(3); });
    return time && *time >= 0 && *time < kLatest ? time : std::nullopt;
}

protocol::Extent extentOf(const Decoration& list) {
    const std::vector<Decoration> sides = list.items();
    const auto side = [&](std::size_t index) {
        return index < sides.size() ? sides[index].number<std::uint32_t>() : 0;
    };
    return {side(0), side(1), side(2)};
}

bool areOnOneClock(Time one, Time other) {
    return std::max(one, other) - std::min(one, other) < kMaxTime / 4;
}

}  // namespace tidemark::server::importing
