#include "server/model/archive.hpp"

#include "server/model/checks.hpp"

namespace tidemark::server {

void Archive::startTable() {
    constexpr std::array<std::uint8_t, alignof(std::uint64_t)> kPadding{};
    const std::size_t missing = (kPadding.size() - position_ % kPadding.size()) % kPadding.size();
    if (isLoading())
        take(missing, 1);
    else
        write<std::uint8_t>(std::span(kPadding).first(missing));
}

const void* Archive::take(std::size_t items, std::size_t itemBytes) {
    require(items <= (bytes_.size() - position_) / itemBytes, "the stored index ends early");
    const std::uint8_t* start = bytes_.data() + position_;
    position_ += items * itemBytes;
    return start;
}

}  // namespace tidemark::server
