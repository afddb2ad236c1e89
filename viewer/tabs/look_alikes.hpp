// Stacks often end alike and part further out. Their rows then name the caller where they part.
#pragma once

#include <QString>
#include <functional>
#include <unordered_map>

#include "server/query/holders.hpp"

namespace tidemark::viewer {

class LookAlikes {
public:
    struct Row {
        const server::Capture& capture;
        const server::HolderGroup& group;
    };

    LookAlikes() = default;
    // It reads only the first rows, which are the ones that matter.
    LookAlikes(std::size_t rows, const std::function<Row(std::size_t)>& rowAt);

    // Empty if the row's usual caller will do.
    QString callerOf(std::size_t row) const;

private:
    std::unordered_map<std::size_t, QString> callers_;
};

}  // namespace tidemark::viewer
