// Runs programs under `tidemark run`, and reads what its scans have found.
#pragma once

#include "../end_to_end/running.hpp"

namespace tidemark::testing {

inline constexpr std::array kAllocators{"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                        "libmimalloc.so.2"};

class Scanning : public Running {
protected:
    // The allocator is preloaded into the program alone.
    static Words withAllocator(const std::string& library, Words command) {
        if (!library.empty())
            command.insert(
                command.begin(),
                {"sh", "-c", "LD_PRELOAD=$LD_PRELOAD:" + library + " exec \"$@\"", "sh"});
        return command;
    }

    // Of the groups that the program's own code has allocated: some allocators lose blocks too.
    static std::uint64_t bytesWith(const Json& answers, const std::string& verdict = "") {
        std::uint64_t bytes = 0;
        for (const Json& leak : answers["leaks"])
            if ((verdict.empty() || leak["verdict"] == verdict) &&
                leak["stack"].dump().find("tests/scan/apps") != std::string::npos)
                bytes += leak["bytes"].get<std::uint64_t>();
        return bytes;
    }

    Json onlyChild() const {
        const std::vector<Json> children = others();
        EXPECT_EQ(children.size(), 1U);
        return children.at(0);
    }

    static std::uint64_t heldBy(const Json& answers, const std::string& name) {
        for (const Json& holder : answers["holders"])
            if (holder["name"] == name) return holder["bytes"];
        return 0;
    }
};

}  // namespace tidemark::testing
