// The lines of a JSONL export.
#pragma once

#include "server/output/export/fields.hpp"
#include "server/output/export/stack_texts.hpp"

namespace tidemark::server {

// A stack gets its own line just before the first line that refers to it.
class JsonLines : Fields {
public:
    JsonLines(const Capture& capture, Output& output);

    // `addFields` takes the Fields.
    template <class AddFields>
    void write(std::string_view type, const AddFields& addFields) {
        lineStart_ = output_.buffer().size();
        output_.buffer().append("{\"type\":\"").append(type) += '"';
        addFields(static_cast<Fields&>(*this));
        output_.buffer() += "}\n";
        lineStart_ = std::string::npos;
        output_.flushIfFull();
    }

    template <class Record>
    void writeRecord(std::string_view type, const Record& record) {
        write(type, [&](Fields& fields) { describe(fields, record); });
    }

    void writeStacksOfSites(const std::stop_token& stop) {
        stacks_.addThoseOfSites(capture_, stop);
    }

private:
    void stack(std::string_view key, protocol::Id stack) override;
    void writeStack(std::uint64_t id, StackIndex stack);

    const Capture& capture_;
    Output& output_;
    FrameMemo<std::string> frames_;
    ListedStacks stacks_;
    std::size_t lineStart_ = std::string::npos;  // in the buffer, of the line that is under way
};

// Restates all that is known at the end of a gap. Returns the counts that it holds.
protocol::EventCounts writeCheckpointLines(JsonLines& lines, const Capture& capture,
                                           const CheckpointRef& checkpoint);

void writeScanLines(JsonLines& lines, const PointerScan& scan);

}  // namespace tidemark::server
