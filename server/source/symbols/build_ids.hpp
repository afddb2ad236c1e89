// The words for a binary or a debug file that is of another build than the one that ran.
#pragma once

#include <string>
#include <string_view>

namespace tidemark::server {

inline constexpr std::string_view kAnotherBuild = "is not the build that was recorded";

inline bool tellsOfAnotherBuild(std::string_view problem) {
    return problem.find(kAnotherBuild) != std::string_view::npos;
}

}  // namespace tidemark::server
