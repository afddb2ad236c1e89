#include "server/source/import/formats/record_reader.hpp"
#include "server/source/import/syntax/json.hpp"

namespace tidemark::server::importing {

// The same records in one JSON list read as well.
Ending readJsonl(Input& input, CaptureBuilder& builder) {
    JsonReader json(input);
    RecordReader reader(builder);
    const auto readRecord = [&] { reader.read(json.value("the record")); };
    if (json.take('[')) json.forEachUntil(']', readRecord);
    while (!json.atEnd()) {
        readRecord();
        json.take(',');
    }
    return reader.finish();
}

}  // namespace tidemark::server::importing
