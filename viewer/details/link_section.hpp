// What belongs to the described thing, such as a kernel's blocks. A click on a row goes there.
#pragma once

#include "viewer/details/description.hpp"
#include "viewer/details/section.hpp"
#include "viewer/state/workspace.hpp"

namespace tidemark::viewer {

class RowTable;

class LinkSection : public Section {
public:
    explicit LinkSection(Workspace& workspace);

    // With `fills`, it takes the room that it is given; else that of a few rows.
    void setLinks(const LinkList& list, bool fills);
    RowTable& table() const { return *table_; }

private:
    void follow(const Link::Target& target);
    void reveal(server::TimeRange range);

    Workspace& workspace_;
    RowTable* table_;
    std::vector<Link> links_;
};

}  // namespace tidemark::viewer
