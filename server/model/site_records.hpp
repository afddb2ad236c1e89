// What each site has allocated, what it holds, and what it held at the peaks.
#pragma once

#include "server/model/shared_vector.hpp"
#include "server/model/spread.hpp"

namespace tidemark::server {

// Not renewed at a new peak: a site that has not changed since then held what it holds now.
struct SiteRecord {
    protocol::SiteState state;  // with `site` left 0
    std::size_t stages = 0;
    Amount temporaries;
    std::uint64_t allocationsInGaps = 0;
};

// Most figures are 0 or small, so records are packed, to about a tenth of their size. Copies behave
// as those of SharedVector.
class SiteRecords {
public:
    static constexpr SiteIndex kPageSites = 64;

    std::size_t size() const { return size_; }
    SiteRecord operator[](SiteIndex site) const;

    void growTo(std::size_t size);
    // Replaces the records of one page's sites: those whose bit is set in `changed`.
    void update(std::size_t page, std::uint64_t changed,
                const std::function<SiteRecord(SiteIndex)>& recordOf);

    void transfer(Archive& archive);

private:
    // The end of each record as 16 bits, and then the records.
    using Page = std::shared_ptr<const std::uint8_t>;

    static protocol::ByteView recordIn(const Page& page, SiteIndex place);
    static std::size_t bytesOf(const Page& page);

    SharedVector<Page> pages_;  // null if all its records are 0
    std::size_t size_ = 0;
};

}  // namespace tidemark::server
