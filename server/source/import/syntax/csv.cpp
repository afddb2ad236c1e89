#include <algorithm>

#include "server/source/import/syntax/table.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::string_view kSeparators = ",;\t|";
constexpr std::uint64_t kLinesSearched = 100;
constexpr std::size_t kMaxHeaderBytes = 16384;

std::vector<std::string> keywordsOf(std::string_view line, char separator) {
    std::vector<std::string> keywords;
    for (std::size_t begin = 0; begin <= line.size();) {
        const std::size_t end = std::min(line.find(separator, begin), line.size());
        keywords.push_back(keyword(line.substr(begin, end - begin)));
        begin = end + 1;
    }
    return keywords;
}

class CsvTable final : public Table {
public:
    CsvTable(Input& input, std::string_view header, char separator)
        : input_(input), header_(header), separator_(separator) {
        keywords = keywordsOf(header, separator);
        while (keywords.back().empty()) keywords.pop_back();
        hasDecimalComma = separator == ';';
    }

    bool next() override {
        while (const auto line = input_.nextLine()) {
            // Files that were joined repeat their header.
            if (line->text == header_ || isCodeFence(line->text)) continue;
            line_ = *line;
            readRow();
            if (!storage_.empty()) return true;
        }
        input_.setPosition({});
        return false;
    }

private:
    void readRow() {
        const Position start{"line", line_.number};
        storage_.clear();
        ends_.clear();
        do {
            readCell(start);
            ends_.push_back(storage_.size());
            if (ends_.size() > kMaxCells) failAtLimit("the row", "{} cells", kMaxCells);
        } while (takeSeparator());
        input_.setPosition(start);

        cells.clear();
        for (std::size_t begin = 0; const std::size_t end : ends_) {
            cells.emplace_back(storage_.data() + begin, end - begin);
            begin = end;
        }
        if (!storage_.empty()) checkWidth();
    }

    // Spreadsheets leave out empty cells at the end of a row, but they end the line.
    void checkWidth() const {
        if (cells.size() < keywords.size() && line_.end.empty())
            fail("the row is cut short after {} of {} cells", cells.size(), keywords.size());
        if (cells.size() > keywords.size() && ends_[keywords.size() - 1] != storage_.size())
            fail("the row has {} cells, but the header has {}", cells.size(), keywords.size());
    }

    bool takeSeparator() {
        if (line_.text.empty()) return false;
        line_.text.remove_prefix(1);
        return true;
    }

    std::size_t cellLength() const {
        return std::min(line_.text.find(separator_), line_.text.size());
    }

    bool isAtEndOfCell() const {
        std::string_view rest = line_.text;
        while (!rest.starts_with(separator_) && firstBlankBytes(rest) != 0)
            rest.remove_prefix(firstBlankBytes(rest));
        return rest.empty() || rest.starts_with(separator_);
    }

    void readCell(const Position& start) {
        const std::string_view bare = trimmed(line_.text.substr(0, cellLength()));
        if (bare.starts_with('"')) {
            line_.text.remove_prefix(bare.data() + 1 - line_.text.data());
            readQuoted(start);
        } else {
            storage_ += bare;
        }
        line_.text.remove_prefix(cellLength());
    }

    // Some writers do not double the quotes in a text, so only one at the end of a cell closes it.
    void readQuoted(const Position& start) {
        for (;;) {
            const std::size_t quote = line_.text.find('"');
            storage_ += line_.text.substr(0, quote);
            if (quote == std::string_view::npos) {
                continueOnNextLine(start);
                continue;
            }
            line_.text.remove_prefix(quote + 1);
            if (isAtEndOfCell()) return;
            storage_ += '"';
            if (line_.text.starts_with('"')) line_.text.remove_prefix(1);
        }
    }

    void continueOnNextLine(const Position& start) {
        storage_ += line_.end;
        const auto line = input_.nextLine();
        if (!line || storage_.size() > kMaxRecordBytes) {
            input_.setPosition(start);
            if (line) failAtLimit("a cell with no closing quote", "{} MiB", kMaxRecordBytes >> 20);
            fail("a cell has no closing quote");
        }
        line_ = *line;
    }

    Input& input_;
    std::string header_;
    char separator_;
    Input::Line line_;  // its text is what is left to read
    std::string storage_;
    std::vector<std::size_t> ends_;
};

// How well a line would do as the header of a layout.
struct HeaderMatch {
    std::size_t layout = 0;
    char separator = ',';
    std::size_t found = 0;
    std::string_view missing;  // one of the columns that it lacks
    std::uint64_t line = 0;
};

HeaderMatch bestMatch(const Input::Line& line, std::span<const CsvLayout> layouts) {
    HeaderMatch best;
    for (const char separator : kSeparators) {
        const std::vector<std::string> keywords = keywordsOf(line.text, separator);
        for (std::size_t layout = 0; layout < layouts.size(); ++layout) {
            HeaderMatch match{layout, separator, 0, {}, line.number};
            for (const std::string_view column : layouts[layout].columns) {
                if (std::ranges::find(keywords, keyword(column)) != keywords.end())
                    ++match.found;
                else
                    match.missing = column;
            }
            if (match.missing.empty()) return match;
            if (2 * match.found > layouts[layout].columns.size() && match.found > best.found)
                best = match;
        }
    }
    return best;
}

}  // namespace

std::optional<CsvFile> openCsv(Input& input, std::span<const CsvLayout> layouts) {
    HeaderMatch nearest;
    for (auto line = input.nextLine(); line && line->number <= kLinesSearched;
         line = input.nextLine()) {
        if (line->text.size() > kMaxHeaderBytes) break;
        const HeaderMatch match = bestMatch(*line, layouts);
        if (match.found != 0 && match.missing.empty())
            return CsvFile{std::make_unique<CsvTable>(input, line->text, match.separator),
                           match.layout};
        if (match.found > nearest.found) nearest = match;
    }
    if (nearest.found == 0) return std::nullopt;
    input.setPosition({"line", nearest.line});
    fail("this looks like {}, but the column '{}' is missing", layouts[nearest.layout].name,
         nearest.missing);
}

}  // namespace tidemark::server::importing
