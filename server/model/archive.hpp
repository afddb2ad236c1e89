// Saves a capture's tables as one run of bytes, and loads them again. The same `transfer` function
// serves both ways. Large tables are not copied when loaded: they point into the bytes, which are a
// mapped file. Values keep their layout in memory, so only the same version can load them.
#pragma once

#include <array>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "protocol/protocol.hpp"

namespace tidemark::server {

template <class T>
concept Flat = std::is_trivially_copyable_v<T>;

class Archive {
public:
    using Writer = std::function<void(protocol::ByteView)>;

    // To save. Nothing that is transferred is changed.
    explicit Archive(Writer write) : write_(std::move(write)) {}
    // To load `bytes`, which `owner` keeps alive. Reading past their end throws FormatError.
    Archive(protocol::ByteView bytes, std::shared_ptr<const void> owner)
        : bytes_(bytes), owner_(std::move(owner)) {}

    bool isLoading() const { return owner_ != nullptr; }

    template <class... Values>
    void operator()(Values&... values) {
        (one(values), ...);
    }
    // Saves `size` and returns it, or returns the one that was saved.
    std::size_t count(std::size_t size) {
        one(size);
        return size;
    }

    // A table is saved by startTable() and then any number of write(), and loaded by table().
    void startTable();
    template <Flat T>
    void write(std::span<const T> items) {
        write_({reinterpret_cast<const std::uint8_t*>(items.data()), items.size_bytes()});
        position_ += items.size_bytes();
    }
    // The items are read-only.
    template <Flat T>
    std::shared_ptr<T> table(std::size_t items) {
        startTable();
        return {owner_, static_cast<T*>(const_cast<void*>(take(items, sizeof(T))))};
    }

private:
    const void* take(std::size_t items, std::size_t itemBytes);

    template <class T>
    void one(T& value) {
        if constexpr (Flat<T>) {
            if (isLoading())
                std::memcpy(static_cast<void*>(&value), take(1, sizeof value), sizeof value);
            else
                write<T>({&value, 1});
        } else if constexpr (requires { value.transfer(*this); }) {
            value.transfer(*this);
        } else {
            transfer(*this, value);
        }
    }

    Writer write_;
    protocol::ByteView bytes_;
    std::shared_ptr<const void> owner_;
    std::size_t position_ = 0;
};

// Defines `transfer` for a struct, given a name for each of its members. A member that is added to
// the struct and not named here is a compile error.
#define TIDEMARK_TRANSFER(Type, ...)                      \
    static void transfer(Archive& archive, Type& whole) { \
        auto& [__VA_ARGS__] = whole;                      \
        archive(__VA_ARGS__);                             \
    }

// A string, vector or deque.
template <class List>
requires requires(List list) { list.pop_back(); }
void transfer(Archive& archive, List& list) {
    const std::size_t size = archive.count(list.size());
    using Item = typename List::value_type;
    if constexpr (Flat<Item> && std::contiguous_iterator<typename List::iterator>) {
        if (archive.isLoading()) {
            const Item* items = archive.table<Item>(size).get();
            list.assign(items, items + size);
        } else {
            archive.startTable();
            archive.write<Item>(list);
        }
    } else {
        if (archive.isLoading()) list.clear();
        for (std::size_t index = 0; index < size; ++index)
            archive(archive.isLoading() ? list.emplace_back() : list[index]);
    }
}

template <class T, std::size_t Size>
void transfer(Archive& archive, std::array<T, Size>& items) {
    for (T& item : items) archive(item);
}

template <class First, class Second>
void transfer(Archive& archive, std::pair<First, Second>& pair) {
    archive(pair.first, pair.second);
}

template <class T>
void transfer(Archive& archive, std::optional<T>& value) {
    if (archive.count(value.has_value()) == 0) return;
    if (archive.isLoading()) value.emplace();
    if (value) archive(*value);
}

template <class T>
void transfer(Archive& archive, std::shared_ptr<T>& pointer) {
    using Value = std::remove_const_t<T>;
    if (archive.count(pointer != nullptr) == 0) return;
    if (archive.isLoading()) pointer = std::make_shared<Value>();
    archive(const_cast<Value&>(*pointer));
}

}  // namespace tidemark::server
