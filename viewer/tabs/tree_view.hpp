// A tree of callers or owners as a table: one row for each branch whose parent is open.
#pragma once

#include <unordered_map>

#include "viewer/tabs/branches.hpp"

namespace tidemark::viewer {

class TreeView : public ListView {
public:
    explicit TreeView(Workspace& workspace);

    // The branches that the user has opened or closed stay so.
    void setBranches(BranchesPtr branches, Urgency urgency);

private:
    BranchesPtr branches_;
    std::unordered_map<std::uint64_t, bool> opened_;
};

}  // namespace tidemark::viewer
