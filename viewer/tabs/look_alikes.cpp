#include "viewer/tabs/look_alikes.hpp"

#include <QHash>
#include <QSet>

#include "server/query/frame_names.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::size_t kMostRowsToldApart = 100;

// What a caller can be known by, best first.
enum class ClueKind { FunctionWithSource, Line, Function };

struct Clue {
    ClueKind kind;
    QString text;
};

// Innermost first.
std::vector<Clue> cluesOf(const LookAlikes::Row& row) {
    const std::vector<server::SourceFrame> frames =
        server::foldedFramesOf(row.capture, row.group.stack);
    std::vector<Clue> clues;
    for (std::size_t i = frames.empty() ? 0 : server::headlineFrame(frames) + 1; i < frames.size();
         ++i) {
        const server::SourceFrame& frame = frames[i];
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

LookAlikes::LookAlikes(std::size_t rows, const std::function<Row(std::size_t)>& rowAt) {
    QHash<QString, std::vector<std::size_t>> byLook;
    for (std::size_t row = 0; row < std::min(rows, kMostRowsToldApart); ++row) {
        const Row one = rowAt(row);
        const Cell cell = groupCell(one.capture, one.group, server::Grouping::Stack);
        const QString columns = displayText(one.group.label + '\n' + one.group.poolName);
        byLook[dotted({cell.text, cell.note, columns})].push_back(row);
    }
    for (const std::vector<std::size_t>& alike : byLook) {
        if (alike.size() == 1) continue;
        std::vector<std::vector<Clue>> stacks;
        stacks.reserve(alike.size());
        for (const std::size_t row : alike) stacks.push_back(cluesOf(rowAt(row)));
        for (std::size_t i = 0; const QString& caller : tellApart(stacks))
            callers_[alike[i++]] = caller;
    }
}

QString LookAlikes::callerOf(std::size_t row) const {
    const auto found = callers_.find(row);
    return found == callers_.end() ? QString() : found->second;
}

}  // namespace tidemark::viewer
