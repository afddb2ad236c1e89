// The type and fields of each record, by the names in docs/reference/jsonl.md. Every format
// that lists events takes them from here.
#pragma once

#include "server/base/json_writer.hpp"
#include "server/output/export/walk.hpp"

namespace tidemark::server {

// As it stands, this writes them into an open JSON object.
class Fields {
public:
    // `offset` is added to the times of events.
    Fields(const Capture& capture, std::string& out, Time offset = 0)
        : catalog_(capture.catalog), json_(out), offset_(offset) {}
    virtual ~Fields() = default;

    JsonWriter& json() { return json_; }
    const Catalog& catalog() const { return catalog_; }

    virtual void signedNumber(std::string_view key, std::int64_t value);
    virtual void number(std::string_view key, std::uint64_t value);
    virtual void real(std::string_view key, double value);
    virtual void address(std::uint64_t value);
    // These leave out what is empty or none, unless the format demands it.
    virtual void text(std::string_view key, std::string_view value);
    virtual void pool(PoolId pool);
    virtual void thread(protocol::Id thread);
    virtual void stack(std::string_view key, protocol::Id stack);
    void knownText(std::string_view key, protocol::Id text);
    Time shifted(Time time) const { return time + offset_; }

private:
    const Catalog& catalog_;
    JsonWriter json_;
    Time offset_;
};

std::string_view typeOf(const Event& event);
std::string_view typeOf(const BlockEvent& event);

void describe(Fields& fields, const Event& event);
void describe(Fields& fields, const protocol::Process& process);
void describe(Fields& fields, const protocol::PoolDef& pool);
void describe(Fields& fields, const WalkedGap& gap);
void describe(Fields& fields, const ResidentBreakdown& breakdown);
// The counts that no other record gives, if there are any.
bool hasUncounted(const protocol::EventCounts& counts);
void describeUncounted(Fields& fields, const protocol::EventCounts& counts);

}  // namespace tidemark::server
