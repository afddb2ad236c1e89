// What the Memory tab shows, worked out off the UI thread.
#pragma once

#include "server/query/histograms.hpp"
#include "viewer/tabs/branches.hpp"
#include "viewer/tabs/subject.hpp"

namespace tidemark::viewer {

enum class MemoryForm { List, Tree, Flame, Histograms };

// Of the last three, it has the one that its form needs.
struct MemoryAnswer {
    Subject subject;
    MemoryForm form = MemoryForm::List;
    Caption caption;
    QString reachable;
    QString runtime;
    QString suppressed;
    ListRowsPtr rows;
    BranchesPtr branches;
    std::optional<server::Histograms> histograms;
};

MemoryAnswer findMemoryAnswer(const server::CapturePtr& capture, const Subject& subject,
                              MemoryForm form, server::TreeOptions shape,
                              const std::stop_token& stop);

}  // namespace tidemark::viewer
