#include "server/report/page.hpp"

#include <utility>

#include "server/text/terminal.hpp"

namespace tidemark::server {
namespace {

constexpr std::string_view kIndent = "  ";
constexpr std::size_t kBodyWidth = Page::kWidth - kIndent.size();

}  // namespace

void Page::heading(std::string_view title, std::string_view summary) {
    if (!std::exchange(blank_, false)) out_ << '\n';
    const std::string shown = clip(printable(title), kWidth / 3);
    out_ << (bold_ ? "\x1b[1m" + shown + "\x1b[0m" : shown) << ": "
         << clip(printable(summary), kWidth - displayWidth(shown) - 2) << '\n';
}

void Page::line(std::string_view text) {
    out_ << kIndent << clip(printable(text), kBodyWidth) << '\n';
}

void Page::paragraph(std::string_view text) {
    while (text.size() > kBodyWidth) {
        const std::size_t space = text.rfind(' ', kBodyWidth);
        if (space == std::string_view::npos) break;
        line(text.substr(0, space));
        text.remove_prefix(space + 1);
    }
    line(text);
}

void Page::table(const Table& table) {
    for (const std::string& row : table.lines(kBodyWidth)) out_ << kIndent << row << '\n';
}

}  // namespace tidemark::server
