#include "sandbox.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace tidemark::test {

namespace fs = std::filesystem;

Sandbox::Sandbox() {
    std::string pattern = fs::temp_directory_path() / "tidemark-test-XXXXXX";
    folder_ = fs::canonical(::mkdtemp(pattern.data()));
    fs::create_directory(folder_ / "adverts");
    fs::permissions(folder_ / "adverts", fs::perms::owner_all);
    ::setenv("TIDEMARK_RUNTIME_DIR", (folder_ / "adverts").c_str(), 1);
    ::setenv("XDG_CACHE_HOME", (folder_ / "cache").c_str(), 1);
    ::unsetenv("TIDEMARK_TOKEN");
}

Sandbox::~Sandbox() { fs::remove_all(folder_); }

std::string Sandbox::write(const std::string& name, protocol::ByteView contents) const {
    std::ofstream(folder_ / name, std::ios::binary)
        .write(reinterpret_cast<const char*>(contents.data()), std::ssize(contents));
    return folder_ / name;
}

std::vector<std::string> Sandbox::files() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder_)) {
        if (entry.is_regular_file()) names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
}

protocol::Bytes readBytes(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

std::string outputOf(const std::string& command) {
    FILE* pipe = ::popen(command.c_str(), "re");
    std::string output;
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
    if (::pclose(pipe) != 0) throw std::runtime_error("failed: " + command);
    return output;
}

bool eventually(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return true;
}

}  // namespace tidemark::test
