// What the summary of a run needs to know. Its size does not grow with the number of processes.
#pragma once

#include "server/host/run/process_recording.hpp"

namespace tidemark::server {

struct RunResult {
    // A sentence about one or more processes.
    struct Trouble {
        std::string text;
        std::uint64_t processes = 0;
    };

    void add(RecordedProcess recorded);

    int waitStatus = 0;
    std::optional<RecordedProcess> program;  // nothing if it never loaded the recorder
    // Of the other processes.
    std::uint64_t others = 0;
    std::optional<RecordedProcess> largest;
    std::optional<RecordedProcess> leakiest;
    std::uint64_t leaking = 0;

    std::vector<Trouble> troubles;  // the first few
    std::uint64_t untoldTroubles = 0;

    SavedCapture saved;                       // the first file
    std::vector<std::string> symbolProblems;  // of the first process
    std::vector<std::string> rankFiles;       // in order of rank
    std::int32_t lowestRank = -1;
    std::vector<std::string> rankPattern;  // see rankPattern()
};

}  // namespace tidemark::server
