// One reader for each format. They throw a Fault for what they cannot make sense of.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/syntax/table.hpp"

namespace tidemark::server::importing {

struct Ending {
    bool ended = true;  // false if the file stops before its program did
    std::optional<Time> time;
};

Ending readTorchSnapshot(Input& input, CaptureBuilder& builder);
Ending readTorchTrace(Input& input, CaptureBuilder& builder);
bool startsLikeTorchTimeline(std::string_view start);
Ending readTorchTimeline(Input& input, CaptureBuilder& builder);
bool startsLikeMassif(std::string_view start);
Ending readMassif(Input& input, CaptureBuilder& builder);
bool startsLikeJemallocProfile(std::string_view start);
Ending readJemallocProfile(Input& input, CaptureBuilder& builder);
bool startsLikeHeaptrack(std::string_view start);
Ending readHeaptrack(Input& input, CaptureBuilder& builder);
Ending readJsonl(Input& input, CaptureBuilder& builder);
// It writes the file of a job, and returns the builders' notices.
std::vector<std::string> readJobJsonl(Input& input, File& output, std::stop_token stop);

Ending readRmmLog(Input& input, Table& table, CaptureBuilder& builder);
Ending readMemscope(Input& input, Table& table, CaptureBuilder& builder);
Ending readEventsCsv(Input& input, Table& table, CaptureBuilder& builder);
Ending readTimelineCsv(Input& input, Table& table, CaptureBuilder& builder);

}  // namespace tidemark::server::importing
