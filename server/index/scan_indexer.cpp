#include "server/index/scan_indexer.hpp"

#include "server/model/checks.hpp"

namespace tidemark::server {
namespace {

using protocol::ScanMoment;

constexpr std::ptrdiff_t kRequestedScansKept = 4;
constexpr std::size_t kManyRuns = 65536;  // in one part

std::uint64_t memoryFor(const protocol::HeapScan& part) {
    std::uint64_t bytes = std::span(part.holders).size_bytes() +
                          std::span(part.shares).size_bytes() + std::span(part.runs).size_bytes();
    for (const protocol::Holder& holder : part.holders)
        bytes += holder.name.size() + holder.where.size();
    return bytes;
}

void checkHolderNumbers(const PointerScan& scan) {
    for (const protocol::HeldShare& share : scan.shares)
        require(share.holder != 0 && share.holder <= scan.holders.size(),
                "a share has an undefined holder");
    for (const protocol::HeldRun& run : scan.runs)
        require(run.holder <= scan.holders.size(), "a run has an undefined holder");
}

}  // namespace

void ScanIndexer::add(protocol::HeapScan part, std::uint64_t offset) {
    checkedTime(part.info.time);
    checkedTime(part.info.pause);
    if (part.info.part == 0) {
        breakOff();
        open_.emplace(PointerScan{part.info});
        openBytes_ = 0;
    }
    if (!open_) return;  // the rest of a scan that was given up
    try {
        join(std::move(part), offset);
        if (open_->info.part < open_->info.parts) return;
        checkHolderNumbers(*open_);
        keep();
    } catch (const protocol::FormatError& error) {
        keepAsDamaged(error.what());
    }
}

void ScanIndexer::breakOff() {
    if (open_) keepAsDamaged("a part is missing");
}

void ScanIndexer::join(protocol::HeapScan part, std::uint64_t offset) {
    PointerScan& scan = *open_;
    require(part.info.part == scan.info.part++ && part.info.time == scan.info.time &&
                part.info.moment == scan.info.moment,
            "a part is missing");
    openBytes_ += memoryFor(part);
    require(openBytes_ / sizeof(protocol::HeldRun) <= mostKeptAfter(offset),
            "it is past the limit of 256 MiB, plus 1 KiB for each byte read");

    // Growing by steps would copy the runs of a large heap, and need twice their memory.
    if (part.info.part == 0 && part.runs.size() >= kManyRuns)
        scan.runs.reserve(std::min(part.runs.size() * part.info.parts, mostKeptAfter(0)));

    const IdMap& sites = capture_.catalog.siteIds;
    for (protocol::Holder& holder : part.holders) {
        require(holder.parent <= scan.holders.size(), "a holder comes before its parent");
        require(holder.parent == 0 ||
                    (holder.reach == protocol::Reach::Reachable &&
                     scan.holders[holder.parent - 1].reach == protocol::Reach::Reachable),
                "a holder of lost blocks has a parent or a child");
        holder.site = sites.at(holder.site);
        scan.holders.push_back(std::move(holder));
    }
    for (protocol::HeldShare& share : part.shares) {
        require(share.site != 0, "a share has no site");
        share.site = sites.at(share.site);
        scan.shares.push_back(share);
    }
    for (const protocol::HeldRun& run : part.runs) {
        require(scan.runs.empty() || scan.runs.back().first < run.first, "runs are out of order");
        scan.runs.push_back(run);
    }
}

void ScanIndexer::keepAsDamaged(std::string_view cause) {
    open_->info.failure = "its record in this capture is damaged (" + std::string(cause) + ")";
    keep();
}

void ScanIndexer::keep() {
    PointerScan scan = *std::exchange(open_, std::nullopt);
    if (!scan.info.failure.empty()) scan = {scan.info};
    scan.info.part = 0;
    scan.info.parts = 1;

    std::vector<ScanPtr>& scans = capture_.scans;
    const auto isAlike = [&](const ScanPtr& kept) { return kept->info.moment == scan.info.moment; };
    const std::ptrdiff_t room = scan.info.moment == ScanMoment::OnRequest ? kRequestedScansKept : 1;
    if (std::ranges::count_if(scans, isAlike) == room)
        scans.erase(std::ranges::find_if(scans, isAlike));
    scans.push_back(std::make_shared<const PointerScan>(std::move(scan)));
}

}  // namespace tidemark::server
