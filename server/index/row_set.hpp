// A hash set of row numbers. It takes 7 to 14 bytes a row, because it keeps neither values nor
// hashes.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tidemark::server {

class RowSet {
public:
    // The first row with this hash that `matches`. If there is none, `added` joins the set and is
    // returned.
    template <class Matches>
    std::uint32_t findOrAdd(std::uint64_t hash, Matches matches, std::uint32_t added) {
        const auto tag = static_cast<std::uint8_t>(hash | 1);
        std::size_t place = placeOf(hash);
        for (; slots_[place].tag != 0; place = place + 1 == slots_.size() ? 0 : place + 1)
            if (slots_[place].tag == tag && matches(slots_[place].row)) return slots_[place].row;
        slots_[place] = {added, tag};
        ++size_;
        return added;
    }
    // Makes a search for `hash` quicker, if that follows soon.
    void expect(std::uint64_t hash) const { __builtin_prefetch(slots_.data() + placeOf(hash)); }

    std::size_t size() const { return size_; }
    // A set that has no room must be filled again.
    bool hasRoomFor(std::size_t more) const { return (size_ + more) * 4 <= slots_.size() * 3; }
    // Afterwards it has those of the first `rows` rows that it `keeps`, and room for `room` in all.
    template <class Keeps, class HashOf>
    void fill(std::size_t room, std::uint32_t rows, Keeps keeps, HashOf hashOf) {
        *this = {};
        slots_.resize(room + room / 2 + 16);
        // In batches, so that the slots of each are fetched together.
        std::array<std::pair<std::uint64_t, std::uint32_t>, 32> batch;
        for (std::uint32_t row = 0; row < rows;) {
            std::size_t count = 0;
            for (; row < rows && count < batch.size(); ++row)
                if (keeps(row)) expect((batch[count++] = {hashOf(row), row}).first);
            for (std::size_t index = 0; index < count; ++index)
                findOrAdd(
                    batch[index].first, [](std::uint32_t /*row*/) { return false; },
                    batch[index].second);
        }
    }

private:
    struct [[gnu::packed]] Slot {
        std::uint32_t row = 0;
        std::uint8_t tag = 0;  // some bits of the row's hash; 0 for a free slot
    };

    std::size_t placeOf(std::uint64_t hash) const { return (hash >> 32) * slots_.size() >> 32; }

    std::vector<Slot> slots_;
    std::size_t size_ = 0;
};

}  // namespace tidemark::server
