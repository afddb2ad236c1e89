// The answers about one capture. They depend on what it holds, and not on where it came from.
#pragma once

#include <functional>
#include <iosfwd>

#include "server/analysis/leaks/suppressions.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {

enum class Metric { Live, Leaked, Allocated, Count, Temporary };
enum class TreeOrder { TopDown, BottomUp };
enum class TableOrder { Total, Name, Count, Mean, Min, Max, Allocated, Freed, Peak };

// Which blocks to list, and how.
struct Question {
    Metric metric = Metric::Live;
    BlockSet set;
    std::string description;  // "live at the end of step 3"
    Grouping grouping = Grouping::StackAndLabel;
    std::optional<TreeOrder> tree;
    bool histograms = false;
};

struct ReportOptions {
    std::size_t top = 0;  // rows in each list of the text; 0 for as many as suit it
    bool bold = false;    // headings, with terminal escapes
    Suppressions suppressions;
    Filter filter;
    Scope scope;                 // whose peak the text tells of
    TimeRange range = kAllTime;  // of the zones and kernels
    TimeRange findingsRange = kAllTime;
    TableOrder order = TableOrder::Total;
    // Each of these takes the place of the overview in the text. The JSON always has the last
    // three.
    std::optional<Question> question;
    bool zones = false;
    bool kernels = false;
    bool findings = false;

    bool asksForOverview() const { return !question && !zones && !kernels && !findings; }
};

// About one screen.
void writeTextReport(std::ostream& out, const Capture& capture, const ReportOptions& options = {});

class JsonWriter;
using MoreFields = std::function<void(JsonWriter&)>;

// One object. docs/reference/json.md lists its fields.
void writeJsonReport(std::ostream& out, const Capture& capture, const ReportOptions& options = {},
                     const MoreFields& more = {});

}  // namespace tidemark::server
