// The bytes that follow a record. Their length is not trusted.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "client/rings/record.hpp"

namespace tidemark::client {

template <class T>
std::span<const T> payloadOf(const Record& record, std::size_t bytes) {
    return {reinterpret_cast<const T*>(&record + 1),
            std::min(bytes, record.payloadRecords * sizeof(Record)) / sizeof(T)};
}

// Zeros if there is none.
template <class T>
T payloadOf(const Record& record) {
    const std::span<const T> payload = payloadOf<T>(record, sizeof(T));
    return payload.empty() ? T{} : payload[0];
}

inline std::string_view textPayloadOf(const Record& record, std::size_t bytes) {
    const std::span<const char> text = payloadOf<char>(record, bytes);
    return {text.data(), text.size()};
}

}  // namespace tidemark::client
