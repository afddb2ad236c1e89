#include "scenario.hpp"

#include <map>
#include <string>

namespace {

std::map<std::string, Scenario>& scenarios() {
    static std::map<std::string, Scenario> all;
    return all;
}

}  // namespace

bool addScenario(const char* name, Scenario scenario) {
    return scenarios().emplace(name, scenario).second;
}

void tell(const char* name, std::uint64_t value) {
    std::printf("%s=%lu\n", name, value);
    std::fflush(stdout);
}

void pauseForTest() {
    std::puts("paused");
    std::fflush(stdout);
    std::getchar();
}

int main(int argc, char** argv) {
    if (argc < 2 || !scenarios().contains(argv[1])) return 2;
    scenarios()[argv[1]](argc > 2 ? std::strtoull(argv[2], nullptr, 10) : 0);
}
