#include "server/output/report/page.hpp"

#include <utility>

#include "server/base/terminal.hpp"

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

void Page::paragraph(std::string_view text, std::string_view inset) {
    const std::string whole = printable(text);
    const std::size_t width = kBodyWidth - inset.size();
    std::string_view rest = whole;
    while (displayWidth(rest) > width) {
        const std::size_t space = std::min(rest.rfind(' ', width), rest.find(' ', width));
        if (space == std::string_view::npos) break;
        line(std::string(inset).append(rest.substr(0, space)));
        rest.remove_prefix(space + 1);
    }
    line(std::string(inset).append(rest));
}

void Page::table(const Table& table) {
    for (const std::string& row : table.lines(kBodyWidth)) out_ << kIndent << row << '\n';
}

}  // namespace tidemark::server
