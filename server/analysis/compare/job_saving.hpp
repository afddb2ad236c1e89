// Writes the processes of a job as one job's file, from the files that hold them and from the
// sessions that receive them.
#pragma once

#include "server/analysis/compare/process_list.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::server {

struct ReceivedProcess {
    Session* session = nullptr;  // with an app; it has a capture
    std::string name;
    std::optional<std::size_t> place;  // in the list, if that has it
};

// `list` is null if no file lists the job. It blocks until it is done. Throws Error or Cancelled,
// and then leaves an existing file as it was.
void saveJob(const ProcessList* list, const std::vector<ReceivedProcess>& received,
             const std::filesystem::path& target, const std::stop_token& stop = {});

}  // namespace tidemark::server
