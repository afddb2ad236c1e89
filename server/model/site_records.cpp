#include "server/model/site_records.hpp"

#include "protocol/bytes.hpp"

namespace tidemark::server {
namespace {

// A packed record is a varint with a bit for each figure that is not 0, and then those figures.
using Figures = std::array<std::uint64_t, sizeof(SiteRecord) / sizeof(std::uint64_t)>;
constexpr std::size_t kEndsBytes = SiteRecords::kPageSites * sizeof(std::uint16_t);

std::size_t endOfRecord(const std::uint8_t* page, SiteIndex place) {
    std::uint16_t end = 0;
    std::memcpy(&end, page + place * sizeof end, sizeof end);
    return end;
}

// It needs no checks, since only packRecord() writes these.
[[gnu::always_inline]] inline std::uint64_t takeVarint(const std::uint8_t*& next) {
    std::uint64_t value = *next & 0x7FU;
    for (unsigned shift = 7; *next++ >= 0x80; shift += 7)
        value |= std::uint64_t{*next & 0x7FU} << shift;
    return value;
}

std::uint8_t* packRecord(std::uint8_t* out, const SiteRecord& record) {
    const auto figures = std::bit_cast<Figures>(record);
    std::uint64_t present = 0;
    for (std::size_t figure = 0; figure < figures.size(); ++figure)
        present |= std::uint64_t{figures[figure] != 0} << figure;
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
    SiteRecord record;
    const protocol::ByteView packed = recordIn(pages_[site / kPageSites], site % kPageSites);
    if (packed.empty()) return record;
    const std::uint8_t* next = packed.data();
    for (std::uint64_t present = takeVarint(next); present != 0; present &= present - 1) {
        const std::uint64_t figure = takeVarint(next);
        std::memcpy(
            reinterpret_cast<std::byte*>(&record) + std::countr_zero(present) * sizeof figure,
            &figure, sizeof figure);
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
