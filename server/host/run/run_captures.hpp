// Decides what becomes of each capture of a run, and gathers them for the run's result.
#pragma once

#include <map>

#include "server/host/run/complaints.hpp"
#include "server/host/run/program.hpp"
#include "server/host/run/supervisor.hpp"

namespace tidemark::server {

class RunCaptures {
public:
    RunCaptures(const Launch& launch, const client::Settings& settings, SymbolWorker& symbols,
                MissedProcesses& missed, Complaints& complaints)
        : launch_(launch),
          settings_(settings),
          symbols_(symbols),
          missed_(missed),
          complaints_(complaints) {}

    // This comes before all other calls.
    void setProgram(pid_t program) { program_ = program; }

    // For a process whose recording could not begin.
    void noteRefusal(std::uint32_t pid, const std::string& name, const std::string& cause);
    // For one whose recording has finished.
    void keep(RecordedProcess recorded);
    // For one that has become another program, which has `next` for its settings.
    void setAside(RecordedProcess recorded, const client::Settings& next);

    // Waits until every capture has its symbols and is closed. The wait status is left 0.
    RunResult settle();

private:
    bool isProgram(std::uint32_t pid) const { return pid == static_cast<std::uint32_t>(program_); }
    void closeCapture(RecordedProcess& recorded);
    void saveProgramAsUnrecorded();

    const Launch& launch_;
    const client::Settings& settings_;
    SymbolWorker& symbols_;
    MissedProcesses& missed_;
    Complaints& complaints_;
    pid_t program_ = 0;
    std::string whyUnrecorded_;  // the program, if that is known
    unsigned execs_ = 0;
    std::map<std::string, Outlet::Outcome> closed_;  // by path; the worker's until it has finished
    RunResult result_;
};

}  // namespace tidemark::server
