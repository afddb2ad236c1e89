// Adds symbols to captures as their processes end, since a build may soon replace their binaries.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace tidemark::server {

class SymbolQueue {
public:
    struct Outcome {
        std::vector<std::string> problems;  // why some frames have no names
        std::string error;                  // why the capture could not be read at all
    };

    ~SymbolQueue();

    void add(std::string capture);
    // Waits for all that were added. Returns their outcomes, by path.
    std::map<std::string, Outcome> finish();

private:
    void work();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::string> waiting_;
    bool finishing_ = false;
    std::map<std::string, Outcome> outcomes_;
    std::thread thread_;
};

}  // namespace tidemark::server
