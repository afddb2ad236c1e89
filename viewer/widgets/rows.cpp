#include "viewer/widgets/rows.hpp"

#include <algorithm>
#include <numeric>

#include "server/model/types.hpp"

namespace tidemark::viewer {

Listing arrange(std::shared_ptr<const Rows> rows, const Ordering& ordering,
                const std::stop_token& stop) {
    std::vector<std::size_t> order(rows->size());
    std::iota(order.begin(), order.end(), 0);
    if (ordering.column < 0) return {std::move(rows), std::move(order)};

    std::vector<std::pair<double, QString>> sortKeys;
    for (const std::size_t row : order) {
        if (stop.stop_requested()) throw server::Cancelled{};
        const Cell cell = rows->cell(row, ordering.column);
        sortKeys.emplace_back(cell.value, ordering.numeric ? QString() : cell.text.toCaseFolded());
    }
    std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
        return ordering.descending ? sortKeys[b] < sortKeys[a] : sortKeys[a] < sortKeys[b];
    });
    return {std::move(rows), std::move(order)};
}

}  // namespace tidemark::viewer
