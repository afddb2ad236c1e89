#pragma once

#include "server/output/export/fields.hpp"

namespace tidemark::server {

class JsonLines {
public:
    JsonLines(const Capture& capture, Output& output)
        : output_(output), fields_(capture, output.buffer()) {}

    // `addFields` takes the Fields.
    template <class AddFields>
    void write(std::string_view type, const AddFields& addFields) {
        output_.buffer().append("{\"type\":\"").append(type) += '"';
        addFields(fields_);
        output_.buffer() += "}\n";
        output_.flushIfFull();
    }

    template <class Record>
    void writeRecord(std::string_view type, const Record& record) {
        write(type, [&](Fields& fields) { describe(fields, record); });
    }

private:
    Output& output_;
    Fields fields_;
};

// Restates all that is known at the end of a gap. Returns the counts that it holds.
protocol::EventCounts writeCheckpointLines(JsonLines& lines, const Capture& capture,
                                           const CheckpointRef& checkpoint);

void writeScanLines(JsonLines& lines, const PointerScan& scan);

}  // namespace tidemark::server
