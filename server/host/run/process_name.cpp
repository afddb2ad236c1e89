#include "server/host/run/process_name.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "client/collector/procfs.hpp"
#include "server/base/words.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kLongestProcessName = 64;

std::string fileNameIn(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// The rest of a title is what the server is doing, or its paths and addresses.
std::string startOfTitle(const std::string& title, std::string program) {
    constexpr int kMostWords = 3;
    std::istringstream words(title);
    std::string word;
    words >> word;
    if (word.ends_with(':')) program += ':';
    const auto isPlain = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
    for (int count = 0; count < kMostWords && words >> word && std::ranges::all_of(word, isPlain);
         ++count)
        program += ' ' + word;
    return program;
}

// Empty if the program is no interpreter, or is given its code in an argument.
std::string scriptOf(const std::string& program, const std::vector<std::string>& arguments) {
    const std::string family = program.substr(0, program.find_first_of("0123456789"));
    for (const char* const interpreter :
         {"python", "pypy", "perl", "ruby", "node", "php", "lua", "sh", "bash", "dash", "zsh"}) {
        if (family != interpreter) continue;
        for (auto word = arguments.begin() + 1; word != arguments.end(); ++word) {
            if (*word == "-m" && word + 1 != arguments.end()) return "-m " + word[1];
            if (!word->starts_with('-')) return fileNameIn(*word);
            const bool takesCode =
                word->ends_with('c') || (word->ends_with('e') && !family.ends_with("sh"));
            if (takesCode || startsWithAny(*word, {"--eval", "-p", "-r", "-E"})) return "";
            if ((*word == "-X" || *word == "-W" || *word == "-o") && word + 1 != arguments.end())
                ++word;
        }
    }
    return "";
}

}  // namespace

std::vector<std::string> wordsOfProcess(std::uint32_t pid, const char* entry) {
    std::istringstream text(client::procfs::readFile(fmt::format("/proc/{}/{}", pid, entry)));
    std::vector<std::string> words;
    for (std::string word; std::getline(text, word, '\0');) words.push_back(word);
    return words;
}

std::string nameForPeople(const std::vector<std::string>& arguments, const std::string& threadName,
                          const std::string& executable) {
    if (arguments.empty()) return "";
    const std::string& first = arguments.front();
    std::string name = client::procfs::programIn(first, executable);
    const bool hasTitle = name != fileNameIn(first);
    if (hasTitle)
        name = startOfTitle(first, name);
    else if (const std::string script = scriptOf(name, arguments); !script.empty())
        name += ' ' + script;
    if (!hasTitle && name.find(threadName) == std::string::npos &&
        !fileNameIn(executable).starts_with(threadName))
        name += " (" + threadName + ")";
    return name.substr(0, kLongestProcessName);
}

std::string nameForPeople(std::uint32_t pid) {
    return nameForPeople(wordsOfProcess(pid, "cmdline"), client::procfs::threadName(pid, pid),
                         client::procfs::executable(pid));
}

}  // namespace tidemark::server
