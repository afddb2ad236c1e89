// The arguments or the environment of a new program, in the form that exec takes.
#pragma once

#include <unistd.h>
#include <map>
#include <string>
#include <vector>

namespace tidemark::client {

class ExecStrings {
public:
    explicit ExecStrings(std::vector<std::string> strings) : strings_(std::move(strings)) {
        for (std::string& string : strings_) pointers_.push_back(string.data());
        pointers_.push_back(nullptr);
    }
    ExecStrings(const ExecStrings&) = delete;

    // This process's variables, but for those that start with a prefix `leftOut`, and `added`.
    static ExecStrings environment(const std::map<std::string, std::string>& added,
                                   const char* leftOut = nullptr) {
        std::vector<std::string> entries;
        for (char** entry = environ; *entry != nullptr; ++entry) {
            const std::string text = *entry;
            if (leftOut != nullptr && text.starts_with(leftOut)) continue;
            if (!added.contains(text.substr(0, text.find('=')))) entries.push_back(text);
        }
        for (const auto& [name, value] : added) entries.emplace_back(name).append("=" + value);
        return ExecStrings(std::move(entries));
    }

    char* const* get() const { return pointers_.data(); }

private:
    std::vector<std::string> strings_;
    std::vector<char*> pointers_;
};

}  // namespace tidemark::client
