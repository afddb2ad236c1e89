// A reply as it is sent to the app; see rings/requests.hpp.
#pragma once

#include <cstring>
#include <string>
#include <unordered_map>

#include "client/rings/requests.hpp"

namespace tidemark::client {

struct Answer {
    ReplyShape shape{};
    std::string bytes;

    static Answer ofError(int error) { return {{.error = error}}; }
    static Answer ofText(std::string text) { return {{.bytes = text.size()}, std::move(text)}; }
};

// Gathers rows that begin with `Pointers` texts.
template <class Row, std::size_t Pointers>
class RowWriter {
public:
    // The texts must outlive this writer. The row's own pointers are not used.
    void add(const std::array<std::string_view, Pointers>& texts, const Row& row) {
        const std::size_t at = rows_.size();
        rows_.append(reinterpret_cast<const char*>(&row), sizeof row);
        for (std::size_t index = 0; index < Pointers; ++index) {
            const auto [known, isNew] = offsets_.try_emplace(texts[index], texts_.size());
            if (isNew) texts_.append(texts[index]).push_back('\0');
            std::memcpy(&rows_[at + index * sizeof known->second], &known->second,
                        sizeof known->second);
        }
    }

    Answer finish() {
        const std::size_t rowsEnd = rows_.size();
        for (std::size_t at = 0; at < rowsEnd; at += sizeof(Row))
            for (std::size_t index = 0; index < Pointers; ++index)
                reinterpret_cast<std::uintptr_t*>(&rows_[at])[index] += rowsEnd;
        rows_ += texts_;
        const ReplyShape shape{0, Pointers, sizeof(Row), rowsEnd / sizeof(Row), rows_.size()};
        return {shape, std::move(rows_)};
    }

private:
    std::string rows_;
    std::string texts_;
    std::unordered_map<std::string_view, std::uintptr_t> offsets_;
};

template <class Value>
Answer answerWith(const Value& value) {
    return Answer::ofText({reinterpret_cast<const char*>(&value), sizeof value});
}

}  // namespace tidemark::client
