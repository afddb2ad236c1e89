// timeline-csv has sizes and no addresses, so a free is paired by its size and source.
#include <map>

#include "client/text/csv.hpp"
#include "server/source/import/builder/made_up_addresses.hpp"
#include "server/source/import/formats/event_clock.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/formats/one_process.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

class TimelineReader {
public:
    TimelineReader(Table& table, CaptureBuilder& builder)
        : table_(table),
          builder_(builder),
          clock_(builder),
          pool_(builder.pool("default")),
          thread_(builder.addThread(0, "all threads")) {}

    void readRow() {
        builder_.advanceTo(clock_.of(table_.scaled(time_, 6)));
        const std::string event = keyword(table_.text(event_));
        const std::uint64_t size = table_.count(size_);
        if (size > protocol::kMaxBlockBytes) failAtLimit("size_bytes", "256 TiB");
        const Id label = builder_.text(csv::textOf(table_.text(source_)));
        if (event == "alloc") return allocate({.pool = pool_, .label = label}, size);
        if (event == "dealloc") return release(label, size);
        fail("event is {}, which is not alloc or dealloc", excerpt(table_.text(event_)));
    }

private:
    using Blocks = std::map<std::pair<Id, std::uint64_t>, AlikeBlocks>;

    void allocate(const protocol::SiteDef& site, std::uint64_t size) {
        builder_.allocate(thread_, site, live_[{site.label, size}].add(addresses_), size);
        bySize_.emplace(size, site.label);
        liveBytes_ += size;
    }

    void end(Id blockLabel, std::uint64_t size, Id freeLabel) {
        const auto alike = live_.find({blockLabel, size});
        builder_.release(thread_, pool_, *alike->second.takeNewest(addresses_), 0,
                         freeLabel != blockLabel ? freeLabel : 0);
        liveBytes_ -= size;
        if (!alike->second.empty()) return;
        live_.erase(alike);
        bySize_.erase({size, blockLabel});
    }

    // A free may have a label of its own, or take only a part of a block. Whichever blocks it is
    // taken from, the total stays the running sum of the rows.
    void release(Id label, std::uint64_t size) {
        if (live_.contains({label, size})) return end(label, size, label);
        if (size > liveBytes_ || size == 0) return builder_.release(thread_, pool_, 0);
        builder_.count(
            "Frees that match no block's size and source, and were taken from the nearest");
        while (size != 0) {
            const auto [whole, source] = nearestBlock(label, size);
            end(source, whole, label);
            if (whole > size)
                allocate({.pool = pool_, .label = source, .counting = {.continues = true}},
                         whole - size);
            size -= std::min(size, whole);
        }
    }

    // Of that size, else a larger one of that source, else any larger one, else the largest.
    std::pair<std::uint64_t, Id> nearestBlock(Id label, std::uint64_t size) const {
        const auto ofSize = bySize_.lower_bound({size, 0});
        if (ofSize == bySize_.end()) return *bySize_.rbegin();
        const auto ofSource = live_.lower_bound({label, size});
        if (ofSize->first == size || ofSource == live_.end() || ofSource->first.first != label)
            return *ofSize;
        return {ofSource->first.second, label};
    }

    Table& table_;
    CaptureBuilder& builder_;
    EventClock clock_;
    PoolId pool_;
    Id thread_;
    Column time_ = table_.requiredColumn("timestamp_ms");
    Column event_ = table_.requiredColumn("event");
    Column size_ = table_.requiredColumn("size_bytes");
    Column source_ = table_.column("source");
    std::uint64_t liveBytes_ = 0;
    MadeUpAddresses addresses_;
    Blocks live_;                                    // by label and size
    std::set<std::pair<std::uint64_t, Id>> bySize_;  // the same keys, the other way round
};

}  // namespace

Ending readTimelineCsv(Input& /*input*/, Table& table, CaptureBuilder& builder) {
    builder.process().origin = protocol::Origin::ImportedWindow;
    builder.notice(
        "A timeline has no addresses. They are made up, and a free ends the newest block of its "
        "size and source. Nor does it tell whether the capture that it came from was whole.");
    TimelineReader reader(table, builder);
    for (OneProcess process(table); table.next();) {
        process.checkRow();
        reader.readRow();
    }
    return {};
}

}  // namespace tidemark::server::importing
