#pragma once

#include <string_view>
#include <unordered_map>

#include "server/store/shared_log.hpp"

namespace tidemark::server {

// Keeps each value in a log once. T is a string, a vector of integers, or a struct of them.
template <class T>
class Interner {
public:
    // Gives index 0 to the default value.
    explicit Interner(SharedLog<T>& log) : log_(log) { indexOf(T{}); }

    std::uint32_t indexOf(T value) {
        if (const auto known = indexes_.find(bytesOf(value)); known != indexes_.end())
            return known->second;
        const auto index = static_cast<std::uint32_t>(log_.size());
        indexes_.emplace(bytesOf(log_.push(std::move(value))), index);
        return index;
    }

private:
    static std::string_view bytesOf(const T& value) {
        if constexpr (std::has_unique_object_representations_v<T>)
            return {reinterpret_cast<const char*>(&value), sizeof value};
        else
            return {reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]};
    }

    SharedLog<T>& log_;
    std::unordered_map<std::string_view, std::uint32_t> indexes_;
};

}  // namespace tidemark::server
