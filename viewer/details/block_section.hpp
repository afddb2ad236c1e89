// The largest blocks of the picked group.
#pragma once

#include "viewer/details/section.hpp"
#include "viewer/state/query_runner.hpp"
#include "viewer/state/workspace.hpp"

namespace tidemark::viewer {

class RowTable;

class BlockSection : public Section {
public:
    explicit BlockSection(Workspace& workspace);

    RowTable& table() const { return *table_; }

private:
    void followPick();
    void query(Urgency urgency);
    void markPickedBlock();

    Workspace& workspace_;
    RowTable* table_;
    std::optional<std::pair<std::uint64_t, server::BlockSet>> listed_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
