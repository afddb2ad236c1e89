// What differs between two sets of blocks, of one capture or of two.
#pragma once

#include "viewer/tabs/subject.hpp"

namespace tidemark::viewer {

struct Side {
    server::CapturePtr capture;
    Subject subject;
    QString captureName;  // if it is not the one that is shown
};

std::vector<Column> changeColumns(server::Grouping grouping);
// `after` is of the capture that is shown. The caption has no title.
TableAnswer findChanges(const Side& before, const Side& after, const std::stop_token& stop);

inline constexpr int kChangeColumn = 5;

}  // namespace tidemark::viewer
