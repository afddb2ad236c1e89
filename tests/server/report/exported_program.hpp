// Captures with chosen call stacks, native or Python, made by importing JSON Lines.
#pragma once

#include <fstream>
#include <nlohmann/json.hpp>

#include "sandbox.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::server::test {

// Writes a program's JSON Lines export, and opens it.
class ExportedProgram {
public:
    using Frames = nlohmann::json;  // innermost first

    ExportedProgram() {
        write({{"type", "process"}, {"format", 1}, {"name", "app"}, {"pid", 1}});
        for (const char* pool : {"a", "b"})
            write({{"type", "pool"}, {"name", pool}, {"kind", "host"}});
    }

    void allocate(const Frames& frames, std::uint64_t size, const std::string& pool = "a",
                  const std::string& label = "", int times = 1) {
        const bool isCut = frames.size() > stackLimit;
        Frames kept = frames;
        if (isCut) kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(stackLimit), kept.end());
        write({{"type", "stack"},
               {"id", ++sites_},
               {"frames", kept},
               {"stack_end", isCut ? "cut" : "whole"}});
        write({{"type", "site"},
               {"id", sites_},
               {"pool", pool},
               {"stack", sites_},
               {"label", label}});
        while (times-- > 0) {
            ++blocks_;
            write({{"type", "alloc"},
                   {"time", timePerBlock * blocks_},
                   {"id", blocks_},
                   {"pool", pool},
                   {"address", blocks_ << 20},
                   {"size", size},
                   {"site", sites_}});
        }
    }

    CapturePtr open(const tidemark::test::Sandbox& sandbox, const std::string& name) {
        write({{"type", "end"}, {"time", timePerBlock * (blocks_ + 1)}});
        std::ofstream(sandbox / name) << text_;
        const auto session = Session::open(sandbox / name);
        session->wait();
        if (!session->capture()) throw std::runtime_error(session->status().message);
        return session->capture();
    }

    std::uint64_t timePerBlock = 1000;
    std::size_t stackLimit = protocol::kMaxFrames;  // deeper stacks are cut

private:
    void write(const nlohmann::json& record) { text_ += record.dump() + '\n'; }

    std::string text_;
    std::uint64_t sites_ = 0;
    std::uint64_t blocks_ = 0;
};

inline nlohmann::json nativeFrame(const std::string& function, int line, bool inlined = false) {
    return {{"function", function}, {"file", "app.cpp"},   {"line", line},
            {"module", "/bin/app"}, {"offset", 16 * line}, {"inlined", inlined}};
}

inline nlohmann::json libraryFrame(const std::string& function, const std::string& module,
                                   int offset) {
    return {{"function", function}, {"module", module}, {"offset", offset}};
}

inline nlohmann::json pythonFrame(const std::string& file, int line,
                                  const std::string& function = "run") {
    return {{"function", function}, {"file", file}, {"line", line}, {"interpreted", true}};
}

}  // namespace tidemark::server::test
