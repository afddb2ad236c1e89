#include "viewer/widgets/rows.hpp"

#include <QStringList>
#include <algorithm>

#include "server/query/types.hpp"

namespace tidemark::viewer {

bool Rows::matches(std::size_t row, const QString& word) const {
    return cell(row, 0).text.contains(word, Qt::CaseInsensitive);
}

Listing arrange(std::shared_ptr<const Rows> rows, const Ordering& ordering,
                const std::stop_token& stop) {
    const QStringList words = ordering.search.split(' ', Qt::SkipEmptyParts);
    const bool sorted = ordering.column >= 0;
    std::vector<std::pair<double, QString>> sortKeys(sorted ? rows->size() : 0);
    std::vector<std::size_t> order;
    for (std::size_t row = 0; row < rows->size(); ++row) {
        if (stop.stop_requested()) throw server::Cancelled{};
        const auto matches = [&](const QString& word) { return rows->matches(row, word); };
        if (!std::all_of(words.begin(), words.end(), matches)) continue;
        order.push_back(row);
        if (!sorted) continue;
        const Cell cell = rows->cell(row, ordering.column);
        sortKeys[row] = {cell.value, ordering.numeric ? QString() : cell.text.toCaseFolded()};
    }
    if (sorted) {
        std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
            return ordering.descending ? sortKeys[b] < sortKeys[a] : sortKeys[a] < sortKeys[b];
        });
    }
    return {std::move(rows), std::move(order)};
}

}  // namespace tidemark::viewer
