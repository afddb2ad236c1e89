// The lines that `tidemark run` prints about its own troubles, without repeats and only a few.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <string>

namespace tidemark::server {

// Any thread may use it. Calls of `tell` do not overlap.
class Complaints {
public:
    explicit Complaints(std::function<void(const std::string&)> tell) : tell_(std::move(tell)) {}

    // Tells the line, unless it has been told already or too many others have.
    void add(const std::string& line);
    // For a line that the user must see.
    void tellAlways(const std::string& line);
    // Tells how many lines were left out, and allows as many again.
    void countUntoldAndStartAnew();

private:
    std::function<void(const std::string&)> tell_;
    std::mutex mutex_;
    std::set<std::string> told_;
    std::uint64_t untold_ = 0;
};

}  // namespace tidemark::server
