#pragma once

#include <CLI/App.hpp>

namespace tidemark::server {

inline constexpr const char* kProcessHelp = "Of a job, only the processes with this pid or name";

template <class Command>
CLI::App& addCommand(CLI::App& app, const Command& command, const std::string& name,
                     const std::string& summary, const std::string& examples) {
    return *app.add_subcommand(name, summary)
                ->group("Commands")
                ->footer("Examples:\n" + examples + "\n")
                ->callback([&] { command.run(); });
}

}  // namespace tidemark::server
