// Changing bytes at random seldom turns a number into one that lies at the edge of a limit.
#include <array>
#include <random>

#include "protocol/bytes.hpp"
#include "targets.hpp"

namespace tidemark::fuzz {

protocol::Bytes mutateNumeral(protocol::ByteView file, unsigned seed) {
    constexpr std::string_view kDigits = "0123456789";
    constexpr std::array kPowers{0, 2, 8, 12, 16, 31, 32, 48, 50, 59, 60, 62, 63, 64};
    std::minstd_rand random(seed);
    std::string text(protocol::textOf(file));
    const std::size_t digit = text.find_first_of(kDigits, random() % (text.size() + 1));
    if (digit != text.npos) {
        const std::size_t first = text.find_last_not_of(kDigits, digit) + 1;
        const int power = kPowers[random() % kPowers.size()];
        const std::uint64_t number = (power < 64 ? std::uint64_t{1} << power : 0) - random() % 2;
        text.replace(first, text.find_first_not_of(kDigits, digit) - first,
                     (random() % 4 == 0 ? "-" : "") + std::to_string(number));
    }
    return {text.begin(), text.end()};
}

}  // namespace tidemark::fuzz
