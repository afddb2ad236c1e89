// Finds the other processes that the same `tidemark run` records as a local app.
#pragma once

#include "viewer/state/document.hpp"

namespace tidemark::viewer {

Source sourceOf(const protocol::Advert& app);

class RunWatch {
public:
    // Nothing unless such a process of this user listens on that port. It is asked before the
    // viewer joins, since a process that waits for a viewer may end right afterwards.
    static std::optional<RunWatch> find(const protocol::Endpoint& app);

    const protocol::Advert& joined() const { return joined_; }
    // False if the app that answered is another, such as one on another host.
    bool isOf(const protocol::Process& process) const;
    // The file that lists the job's processes. It is empty if the run writes none.
    const std::string& file() const { return file_; }
    // Those that wait for viewers now, oldest first.
    std::vector<protocol::Advert> processes() const;
    bool hasEnded() const;

private:
    explicit RunWatch(protocol::Advert joined);

    protocol::Advert joined_;
    std::string file_;
};

// Shares `budget` among the spools of the documents that are live. The small ones leave what they
// do not need to the large ones. Returns false if there is no room for another.
bool shareSpoolBudget(const std::vector<Document*>& documents, std::uint64_t budget);

}  // namespace tidemark::viewer
