// A scan's tree of holders as a table: variables, their members, and the call sites that allocated
// their blocks. There is one row for each whose parent is open.
#pragma once

#include <unordered_map>

#include "viewer/tabs/list_view.hpp"

namespace tidemark::viewer {

struct HeldMemory {
    server::CapturePtr capture;
    server::ScanPtr scan;
    server::Filter filter;
    server::HolderTree tree;  // of the part of `scan` that passes `filter`
};

// By a row's key: whether the user has opened it or closed it.
using FoldChoices = std::unordered_map<std::uint64_t, bool>;

std::vector<Column> holderTreeColumns();
// It reads the scan once for each open row, so it runs off the UI thread.
ListRowsPtr holderTreeRows(std::shared_ptr<const HeldMemory> held, const FoldChoices& choices,
                           const std::stop_token& stop);

}  // namespace tidemark::viewer
