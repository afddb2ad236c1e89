#include "viewer/lists/cells.hpp"

#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {

Cell countCell(std::uint64_t count) {
    return {.text = countText(count), .value = static_cast<double>(count)};
}

Cell bytesCell(std::uint64_t bytes) {
    return {.text = bytesText(bytes),
            .tooltip = exactBytesText(bytes),
            .value = static_cast<double>(bytes)};
}

Cell durationCell(server::Time duration) {
    return {.text = durationText(duration), .value = static_cast<double>(duration)};
}

Cell withShare(Cell cell, double whole) {
    const double share = whole > 0 ? std::clamp(cell.value / whole, 0.0, 1.0) : 0;
    cell.share = share;
    cell.note = share > 0 && share < 0.01 ? "<1%" : QString("%1%").arg(qRound(100 * share));
    return cell;
}

Cell stackCell(const server::Capture& capture, server::StackIndex stack) {
    const Headline headline = headlineOf(capture, stack);
    const QString note =
        dotted({headline.location, headline.caller.isEmpty() ? "" : "via " + headline.caller});
    return {.text = headline.function,
            .note = note,
            .tooltip = dotted({headline.function, note}),
            .dim = stack == 0};
}

bool textMatches(const std::string& text, const QString& word) {
    return QString::fromStdString(text).contains(word, Qt::CaseInsensitive);
}

bool stackMatches(const server::Capture& capture, server::StackIndex stack, const QString& word) {
    return std::ranges::any_of(server::framesOf(capture, stack), [&](const auto& frame) {
        const std::string place =
            frame.file.empty() ? frame.module : frame.file + ':' + std::to_string(frame.line);
        return textMatches(frame.function, word) || textMatches(place, word);
    });
}

}  // namespace tidemark::viewer
