#include "server/output/export/rows.hpp"

#include "server/base/format.hpp"
#include "server/output/export/fields.hpp"
#include "server/output/export/stack_texts.hpp"

namespace tidemark::server {
namespace {

// The fields that have a column. The others go to `details`.
constexpr std::array<std::pair<std::string_view, Column>, 18> kColumnsByKey{{
    {"time", Column::Start},
    {"duration", Column::Duration},
    {"id", Column::Block},
    {"bytes", Column::Size},
    {"count", Column::Count},
    {"events", Column::Count},
    {"parent", Column::Inside},
    {"device", Column::Device},
    {"stream", Column::Stream},
    {"name", Column::Label},
    {"text", Column::Label},
    {"description", Column::Label},
    {"zone", Column::Zone},
    {"kind", Column::Kind},
    {"value", Column::Value},
    {"number", Column::Value},
    {"correlation", Column::Correlation},
    {"stack", Column::Stack},
}};

// By site.
std::vector<std::string> findingKindsOf(const Capture& capture, const Findings& findings) {
    std::vector<std::string> kinds(capture.catalog.sites.size());
    for (const Finding& finding : findings.list) {
        if (finding.kind == FindingKind::OutOfMemory) continue;
        for (const SiteIndex site : finding.sites)
            kinds[site].append(kinds[site].empty() ? "" : ";").append(nameOf(finding.kind));
    }
    return kinds;
}

// A base of its own, since Fields needs the string when it is made.
struct DetailsText {
    std::string details;
};

class RowMaker final : public WalkVisitor, DetailsText, Fields {
public:
    RowMaker(ProcessExport& process, const Findings& findings,
             const std::function<void(EventRow&)>& visit)
        : Fields(process.capture, details, process.offset),
          process_(process),
          visit_(visit),
          findingKinds_(findingKindsOf(process.capture, findings)),
          pools_(process.capture.catalog.pools.size()) {}

    void run() {
        const Overview& overview = process_.capture.overview;
        describe(*this, overview.process);
        if (process_.run.isJob()) row_[Column::Start] = shifted(0);
        emit("process");
        for (const protocol::PoolDef& pool : definedPools(process_.capture)) {
            describe(*this, pool);
            std::swap(row_[Column::Pool], row_[Column::Label]);
            emit("pool");
        }
        walk(process_, kAllEvents, *this);
        if (hasUncounted(overview.counts)) {
            describeUncounted(*this, overview.counts);
            emit("uncounted");
        }
        row_[Column::Start] = shifted(overview.end);
        emit(overview.ended ? "end" : "cut");
    }

    void block(const WalkedBlock& block) override {
        const auto& [event, site, freeLabel, inGap] = block;
        pools_[site.pool].live += event.adds() ? event.size : 0 - event.size;
        row_[Column::Start] = shifted(event.time);
        row_[Column::Block] = event.block;
        row_[Column::Address] = event.address;
        row_[Column::Size] = event.size;
        row_[Column::Count] = std::uint64_t{event.weight};
        pool(site.pool);
        if (site.container != 0)
            put(Column::Inside, catalog().pools[catalog().sites[site.container].pool].name);
        row_[Column::Device] =
            site.place != protocol::kHost ? EventCell(std::int64_t{site.place}) : EventCell();
        if (site.stream != 0) row_[Column::Stream] = site.stream;
        thread(event.thread);
        put(Column::Label, catalog().texts[freeLabel != 0 ? freeLabel : site.label]);
        put(Column::Owner, catalog().texts[site.owner]);
        put(Column::Zone, catalog().texts[site.zone]);
        put(Column::Kind, catalog().texts[site.kind]);
        put(Column::FindingKinds, findingKinds_[event.site]);
        if (event.kind == BlockEvent::Kind::Vanish)
            put(Column::Kind, "in_gap");
        else if (!event.adds())
            row_[Column::Duration] = event.time - event.start;
        else if (site.stack != 0)
            row_[Column::Stack] = std::uint64_t{site.stack};
        emit(typeOf(event));
    }

    void event(const Event& event) override {
        if (const auto* reservation = std::get_if<protocol::Reservation>(&event))
            pools_[reservation->pool].reserved = reservation->bytes;
        if (std::holds_alternative<protocol::OutOfMemory>(event))
            put(Column::FindingKinds, nameOf(FindingKind::OutOfMemory));
        describe(*this, event);
        emit(typeOf(event));
    }

    void gap(const WalkedGap& gap) override {
        describe(*this, gap);
        emit("gap");
    }

private:
    struct PoolBytes {
        std::uint64_t live = 0;
        EventCell reserved;
    };

    void put(Column column, std::string_view text) {
        if (!text.empty()) row_[column] = text;
    }

    bool putByKey(std::string_view key, const EventCell& cell) {
        const auto known = std::ranges::find(kColumnsByKey, key, [](auto& e) { return e.first; });
        if (known != kColumnsByKey.end()) row_[known->second] = cell;
        return known != kColumnsByKey.end();
    }

    void signedNumber(std::string_view key, std::int64_t value) override {
        if (!putByKey(key, value)) Fields::signedNumber(key, value);
    }
    void number(std::string_view key, std::uint64_t value) override {
        if (!putByKey(key, value)) Fields::number(key, value);
    }
    void real(std::string_view key, double value) override {
        if (!putByKey(key, value)) Fields::real(key, value);
    }
    void text(std::string_view key, std::string_view value) override {
        if (!value.empty() && !putByKey(key, value)) Fields::text(key, value);
    }
    void address(std::uint64_t value) override { row_[Column::Address] = value; }

    void pool(PoolId pool) override {
        if (!catalog().hasPool(pool)) return;
        const protocol::PoolDef& definition = catalog().pools[pool];
        put(Column::Pool, definition.name);
        row_[Column::PoolLiveBytes] = pools_[pool].live;
        row_[Column::PoolReservedBytes] = pools_[pool].reserved;
        if (definition.device != protocol::kHost)
            row_[Column::Device] = std::int64_t{definition.device};
    }

    void thread(protocol::Id thread) override {
        if (thread == 0) return;
        row_[Column::Thread] = catalog().threads[thread].systemId;
        put(Column::ThreadName, catalog().threads[thread].name);
    }

    void stack(std::string_view key, protocol::Id stack) override {
        if (stack != 0 && !putByKey(key, stack)) Fields::text(key, stackTexts_(stack));
    }

    void emit(std::string_view type) {
        row_[Column::Type] = type;
        if (!details.empty()) {
            details = "{" + details + "}";
            row_[Column::Details] = details;
        }
        visit_(row_);
        row_ = {};
        details.clear();
    }

    ProcessExport& process_;
    const std::function<void(EventRow&)>& visit_;
    std::vector<std::string> findingKinds_;
    std::vector<PoolBytes> pools_;  // by id
    StackTexts stackTexts_{process_.capture};
    EventRow row_;
};

}  // namespace

void EventRowSource::visit(ProcessExport& process, const Findings& findings,
                           const std::function<void(const EventRow&)>& take) {
    const std::uint64_t idsBefore = highestId_;
    const std::function<void(EventRow&)> renumber = [&](EventRow& row) {
        if (auto* id = std::get_if<std::uint64_t>(&row[Column::Block]); id != nullptr && *id != 0) {
            *id += idsBefore;
            highestId_ = std::max(highestId_, *id);
        }
        take(row);
    };
    RowMaker(process, findings, renumber).run();
}

}  // namespace tidemark::server
