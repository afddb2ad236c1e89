// Lets the processes of one run share the binaries that have been opened.
#pragma once

#include <list>
#include <memory>

#include "protocol/records.hpp"

namespace tidemark::server {

class Binary;

// The binaries that were used last, so that many captures of the same programs read each once.
// For one thread at a time.
class BinaryCache {
public:
    std::shared_ptr<Binary> find(const protocol::ModuleDef& module);
    // Keeps only a binary that was found by its build id: any other answer depends on the process.
    void offer(const protocol::ModuleDef& module, std::shared_ptr<Binary> binary);

private:
    struct Entry {
        std::string path;
        std::string buildId;
        std::shared_ptr<Binary> binary;
    };

    std::list<Entry> entries_;  // the last used first
};

}  // namespace tidemark::server
