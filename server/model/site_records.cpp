#include "server/model/site_records.hpp"

#include "protocol/bytes.hpp"

namespace tidemark::server {
namespace {

// A packed record is a varint with a bit for each figure that differs from its prediction, and then
// those differences.
using Figures = std::array<std::uint64_t, sizeof(SiteRecord) / sizeof(std::uint64_t)>;
constexpr std::size_t kEndsBytes = SiteRecords::kPageSites * sizeof(std::uint16_t);

std::size_t endOfRecord(const std::uint8_t* page, SiteIndex place) {
    std::uint16_t end = 0;
    std::memcpy(&end, page + place * sizeof end, sizeof end);
    return end;
}

// A site mostly holds the same at each peak as at the one listed before it, or as it holds now.
std::uint64_t predictionOf(const Figures& figures, std::size_t figure) {
    constexpr std::size_t kHolding = sizeof(protocol::Holding) / sizeof figures[0];
    constexpr std::size_t kFirst = offsetof(SiteRecord, state.atTotalPeak) / sizeof figures[0];
    return figure >= kFirst && figure < kFirst + 3 * kHolding ? figures[figure - kHolding] : 0;
}

// It needs no checks, since only packRecord() writes these.
[[gnu::always_inline]] inline std::uint64_t takeVarint(const std::uint8_t*& next) {
    std::uint64_t value = *next & 0x7FU;
    for (unsigned shift = 7; *next++ >= 0x80; shift += 7)
        value |= std::uint64_t{*next & 0x7FU} << shift;
    return value;
}

std::uint8_t* packRecord(std::uint8_t* out, const SiteRecord& record) {
    auto figures = std::bit_cast<Figures>(record);
    std::uint64_t present = 0;
#pragma GCC unroll 32
    for (std::size_t left = figures.size(); left > 0; --left) {
        figures[left - 1] ^= predictionOf(figures, left - 1);
        present |= std::uint64_t{figures[left - 1] != 0} << (left - 1);
    }
    out = protocol::putVarint(out, present);
    for (; present != 0; present &= present - 1)
        out = protocol::putVarint(out, figures[std::countr_zero(present)]);
    return out;
}

}  // namespace

protocol::ByteView SiteRecords::recordIn(const Page& page, SiteIndex place) {
    if (!page) return {};
    return {page.get() + (place == 0 ? kEndsBytes : endOfRecord(page.get(), place - 1)),
            page.get() + endOfRecord(page.get(), place)};
}

std::size_t SiteRecords::bytesOf(const Page& page) {
    return page ? endOfRecord(page.get(), kPageSites - 1) : 0;
}

SiteRecord SiteRecords::operator[](SiteIndex site) const {
    static constexpr std::uint8_t kNothingPresent = 0;
    const protocol::ByteView packed = recordIn(pages_[site / kPageSites], site % kPageSites);
    const std::uint8_t* next = packed.empty() ? &kNothingPresent : packed.data();
    const std::uint64_t present = takeVarint(next);
    SiteRecord record;
    Figures figures;
    // One by one, since a copy of all the figures would stall on those that were just written.
#pragma GCC unroll 32
    for (std::size_t figure = 0; figure < figures.size(); ++figure) {
        const std::uint64_t value =
            ((present >> figure & 1) != 0 ? takeVarint(next) : 0) ^ predictionOf(figures, figure);
        figures[figure] = value;
        std::memcpy(reinterpret_cast<std::byte*>(&record) + figure * sizeof value, &value,
                    sizeof value);
    }
    return record;
}

void SiteRecords::growTo(std::size_t size) {
    size_ = std::max(size_, size);
    pages_.growTo((size_ + kPageSites - 1) / kPageSites);
}

void SiteRecords::update(std::size_t page, std::uint64_t changed,
                         const std::function<SiteRecord(SiteIndex)>& recordOf) {
    std::array<std::uint8_t,
               kEndsBytes + kPageSites*(Figures().size() + 1) * protocol::kMaxVarintBytes>
        packed;
    std::uint8_t* out = packed.data() + kEndsBytes;
    for (SiteIndex place = 0; place < kPageSites; ++place) {
        out = (changed >> place & 1) != 0
                  ? packRecord(out, recordOf(page * kPageSites + place))
                  : std::ranges::copy(recordIn(pages_[page], place), out).out;
        const auto end = static_cast<std::uint16_t>(out - packed.data());
        std::memcpy(packed.data() + place * sizeof end, &end, sizeof end);
    }
    const auto bytes = std::make_shared<protocol::Bytes>(packed.data(), out);
    pages_.edit(page) = {bytes, bytes->data()};
}

void SiteRecords::transfer(Archive& archive) {
    std::vector<std::uint16_t> sizes;
    for (std::size_t page = 0; page < pages_.size(); ++page) sizes.push_back(bytesOf(pages_[page]));
    archive(size_, sizes);
    for (std::size_t page = 0; page < sizes.size(); ++page) {
        if (archive.isLoading()) {
            pages_.push(sizes[page] != 0 ? archive.table<std::uint8_t>(sizes[page]) : nullptr);
        } else if (sizes[page] != 0) {
            archive.startTable();
            archive.write<std::uint8_t>({pages_[page].get(), sizes[page]});
        }
    }
}

}  // namespace tidemark::server
