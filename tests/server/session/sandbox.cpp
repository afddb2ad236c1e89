#include "sandbox.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace tidemark::test {

namespace fs = std::filesystem;

Sandbox::Sandbox() {
    const std::string adverts = *this / "adverts";
    fs::create_directory(adverts);
    fs::permissions(adverts, fs::perms::owner_all);
    ::setenv("TIDEMARK_RUNTIME_DIR", adverts.c_str(), 1);
    ::setenv("XDG_CACHE_HOME", (*this / "cache").c_str(), 1);
    ::unsetenv("TIDEMARK_TOKEN");
}

std::string Sandbox::write(const std::string& name, protocol::ByteView contents) const {
    std::ofstream(*this / name, std::ios::binary)
        .write(reinterpret_cast<const char*>(contents.data()), std::ssize(contents));
    return *this / name;
}

protocol::Bytes Sandbox::read(const std::string& name) const {
    const std::string contents = testing::readFile(*this / name);
    return {contents.begin(), contents.end()};
}

std::vector<std::string> Sandbox::files() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(*this / "")) {
        if (entry.is_regular_file()) names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
}

}  // namespace tidemark::test
