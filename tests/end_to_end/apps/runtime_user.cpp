// Uses the C and C++ runtimes in ways that make them keep memory. With an argument, it also loses
// blocks that they handed over.
#include <dirent.h>
#include <dlfcn.h>
#include <grp.h>
#include <libintl.h>
#include <netdb.h>
#include <pwd.h>
#include <regex.h>
#include <cerrno>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <thread>

namespace {

const void* volatile sink;

addrinfo* numericAddress() {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST};
    addrinfo* found = nullptr;
    return getaddrinfo("127.0.0.1", "80", &hints, &found) == 0 ? found : nullptr;
}

void useRuntimes() {
    std::printf("%d\n", 1);
    std::setlocale(LC_ALL, "C.UTF-8");
    wchar_t wide[4];
    std::mbstowcs(wide, "é", 4);
    sink = getpwuid(0);
    sink = getgrgid(0);
    freeaddrinfo(numericAddress());
    setenv("TZ", "UTC-3", 1);
    const std::time_t epoch = 0;
    sink = std::localtime(&epoch);
    sink = textdomain("app");
    sink = std::strerror(ENOENT);
    dlclose(dlopen("libm.so.6", RTLD_NOW));
    sink = dlopen("missing.so", RTLD_NOW);
    std::thread([] {}).join();
}

void loseBlocks() {
    sink = strdup("lost");
    FILE* file = std::fopen("/dev/null", "r");
    sink = file;
    std::fgetc(file);
    sink = new std::string(100, 'x');
    sink = opendir("/");
    sink = realpath("/", nullptr);
    sink = numericAddress();
    char* text = nullptr;
    if (asprintf(&text, "%d", 1) > 0) sink = text;
    regex_t pattern;
    regcomp(&pattern, "a*b", 0);
}

}  // namespace

int main(int argc, char** /*argv*/) {
    useRuntimes();
    if (argc > 1) loseBlocks();
    sink = nullptr;
}
