#pragma once

#include <dlfcn.h>

#include "protocol/records.hpp"
#include "sample.hpp"
#include "sandbox.hpp"

namespace tidemark::test {

// What a shell command prints. Throws if it fails.
inline std::string outputOf(const std::string& command) {
    const testing::Outcome outcome = testing::run({"sh", "-c", command});
    if (outcome.status != 0) throw std::runtime_error(command + ": " + outcome.err);
    return outcome.out;
}

inline std::string buildIdOf(const std::string& path) {
    return outputOf("readelf -n '" + path + "' | sed -n 's/.*Build ID: //p' | tr -d '\\n'");
}

// A copy of the sample library that a test may strip or delete.
struct SampleCopy {
    explicit SampleCopy(const Sandbox& sandbox, const std::string& original = SAMPLE_LIBRARY) {
        module.path = sandbox / "sample.so";
        std::filesystem::copy_file(original, module.path);
        module.buildId = buildIdOf(module.path);

        void* library = ::dlopen(original.c_str(), RTLD_NOW);
        void* entry = ::dlsym(library, "runSample");
        reinterpret_cast<void (*)(SampleCall&)>(entry)(call);
        Dl_info loaded{};
        ::dladdr(entry, &loaded);
        const auto base = reinterpret_cast<std::uintptr_t>(loaded.dli_fbase);
        callOffset = call.returnAddress - 1 - base;
        entryOffset = reinterpret_cast<std::uintptr_t>(entry) - base;
    }

    void objcopy(const std::string& options, const std::string& output = "") const {
        outputOf("objcopy " + options + " '" + module.path + "' " + output);
    }

    protocol::ModuleDef module{.id = 1};
    SampleCall call;
    std::uint64_t callOffset = 0;
    std::uint64_t entryOffset = 0;
};

}  // namespace tidemark::test
