#include "viewer/tabs/row_headlines.hpp"

#include <QHash>
#include <QSet>

#include "server/analysis/compare/difference.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::viewer {
namespace {

// What a caller can be known by, best first.
enum class ClueKind { FunctionWithSource, Line, Function };

struct Clue {
    ClueKind kind;
    QString text;
};

// The callers that all of a row's stacks have, innermost first.
std::vector<server::SourceFrame> callersOf(const server::RowStacks& row) {
    std::vector<server::SourceFrame> frames;
    std::size_t headline = 0;
    if (row.distinct().size() == 1) {
        frames = server::foldedFramesOf(row.capture, row.leader);
        if (!frames.empty()) headline = server::headlineFrame(frames);
    } else {
        for (const server::SharedFrame& shared :
             server::sharedFramesOf(row, server::RecursionShown::ByLine, protocol::kMaxFrames)
                 .frames)
            if (shared.alternatives.empty()) frames.push_back(shared.frame);
    }
    if (!frames.empty())
        frames.erase(frames.begin(), frames.begin() + static_cast<std::ptrdiff_t>(headline + 1));
    return frames;
}

std::vector<Clue> cluesOf(const RowHeadlines::Row& row) {
    std::vector<Clue> clues;
    for (const server::SourceFrame& frame :
         callersOf({row.capture, row.group.stack, row.group.sites})) {
        if (frame.function.empty() || server::isPlumbing(frame)) continue;
        const bool hasSource = !frame.file.empty();
        clues.push_back({hasSource ? ClueKind::FunctionWithSource : ClueKind::Function,
                         displayText(server::shortFunction(frame))});
        if (hasSource) clues.push_back({ClueKind::Line, displayText(server::shortLocation(frame))});
    }
    return clues;
}

// For each stack, the best clue that not all the others have too.
QStringList tellApart(const std::vector<std::vector<Clue>>& stacks) {
    QHash<QString, std::size_t> sharers;
    for (const std::vector<Clue>& clues : stacks) {
        QSet<QString> texts;
        for (const Clue& clue : clues) texts.insert(clue.text);
        for (const QString& text : texts) ++sharers[text];
    }
    const auto rank = [&](const Clue& clue) {
        const std::size_t count = sharers.value(clue.text);
        return std::tuple(count == stacks.size(), clue.kind, count);
    };
    QStringList best;
    for (const std::vector<Clue>& clues : stacks) {
        const auto clue = std::ranges::min_element(clues, {}, rank);
        best.append(clue == clues.end() || std::get<0>(rank(*clue)) ? QString() : clue->text);
    }
    return best;
}

}  // namespace

RowHeadlines::RowHeadlines(std::size_t rows, server::Grouping grouping,
                           std::function<Row(std::size_t)> rowAt)
    : isByStack_(server::isByStack(grouping)), rowAt_(std::move(rowAt)) {
    if (!isByStack_) return;
    QHash<QString, std::vector<std::size_t>> byLook;
    for (std::size_t row = 0; row < std::min(rows, kMostRowsToldApart); ++row) {
        const auto& [function, location, caller] = first_.emplace_back((*this)[row]);
        const server::HolderGroup& group = rowAt_(row).group;
        const QString columns = displayText(group.label + '\n' + group.poolName);
        byLook[dotted({function, location, caller, columns})].push_back(row);
    }
    for (const std::vector<std::size_t>& alike : byLook) {
        if (alike.size() == 1) continue;
        std::vector<std::vector<Clue>> stacks;
        stacks.reserve(alike.size());
        for (const std::size_t row : alike) stacks.push_back(cluesOf(rowAt_(row)));
        const QStringList callers = tellApart(stacks);
        for (qsizetype i = 0; i < callers.size(); ++i)
            if (!callers[i].isEmpty()) first_[alike[i]].caller = callers[i];
    }
}

Headline RowHeadlines::operator[](std::size_t row) const {
    if (row < first_.size()) return first_[row];
    const auto [capture, group, earlier] = rowAt_(row);
    if (!isByStack_) return headlineOf({capture, group.stack});
    return headlineOf({capture, group.stack, group.sites, earlier ? &*earlier : nullptr});
}

}  // namespace tidemark::viewer
