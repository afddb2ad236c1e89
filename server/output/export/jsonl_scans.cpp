#include "server/output/export/jsonl_lines.hpp"

namespace tidemark::server {
namespace {

// Each in the order of its enumeration.
constexpr std::array kMoments{"request", "before_teardown", "exit"};
constexpr std::array kReaches{"reachable", "lost", "lost_indirectly"};

void addScanInfo(Fields& out, const protocol::ScanInfo& info) {
    out.signedNumber("time", info.time);
    out.text("moment", kMoments.at(static_cast<std::size_t>(info.moment)));
    out.signedNumber("pause", info.pause);
    out.number("next_block", info.nextBlock);
    out.text("failure", info.failure);
    out.text("doubt", info.doubt);
}

void addHolder(Fields& out, const protocol::Holder& holder) {
    if (holder.parent != 0) out.number("parent", holder.parent);
    out.text("reach", kReaches.at(static_cast<std::size_t>(holder.reach)));
    if (holder.inCycle) out.json().field("cycle", true);
    out.text("name", holder.name);
    out.text("where", holder.where);
    if (holder.site != 0) out.number("site", holder.site);
    out.number("count", holder.count);
    out.number("bytes", holder.bytes);
}

}  // namespace

void writeScanLines(JsonLines& lines, const PointerScan& scan) {
    lines.write("scan", [&](Fields& out) { addScanInfo(out, scan.info); });
    for (const protocol::Holder& holder : scan.holders)
        lines.write("holder", [&](Fields& out) { addHolder(out, holder); });
    for (const protocol::HeldShare& share : scan.shares)
        lines.write("held_share", [&](Fields& out) {
            out.number("holder", share.holder);
            out.number("site", share.site);
            out.number("count", share.count);
            out.number("bytes", share.bytes);
        });
    for (const protocol::HeldRun& run : scan.runs)
        lines.write("held_run", [&](Fields& out) {
            out.number("first", run.first);
            out.number("holder", run.holder);
        });
    lines.write("scan_end", [](Fields& /*out*/) {});
}

}  // namespace tidemark::server
