// Lists of holders as a Python programmer reads them: one row for each of their own lines.
#pragma once

#include "server/query/holders.hpp"

namespace tidemark::server {

// Joins the groups of one pool and label that come from one line of the user's own Python, and
// differ only in what that line called or who called it. Each keeps its largest stack.
Holders joinByPythonLine(const Capture& capture, Holders holders);

}  // namespace tidemark::server
