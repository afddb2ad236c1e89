// The table for what never changes once it is added.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "server/model/archive.hpp"
#include "server/model/spill_area.hpp"

namespace tidemark::server {

// A list that only grows, and whose items never move. A copy shares the items and keeps its own
// length, so it may be read on another thread while the original grows. Copies must not grow.
// If it `Spills`, all but its first megabyte or so and its newest items lie on disk.
template <class T, bool Spills = std::is_trivially_copyable_v<T>>
class SharedLog {
public:
    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    const T& operator[](std::size_t index) const {
        return mapped_ != nullptr ? mapped_[index] : *storage_->at(index);
    }
    const T& back() const { return (*this)[size_ - 1]; }

    const T& push(T item) {
        if (!storage_) storage_ = std::make_shared<Storage>();
        const auto [segment, place] = locate(size_);
        if (place == 0) storage_->allocate(segment);
        const T* pushed = std::construct_at(storage_->at(size_), std::move(item));
        storage_->size = ++size_;
        if (isSpilled(segment)) storage_->areas.back()->settle((place + 1) * sizeof(T));
        return *pushed;
    }

    // The number of items at the front for which `holds` is true; it is false for all the rest.
    template <class Predicate>
    std::size_t partitionPoint(Predicate holds) const {
        std::size_t low = 0;
        for (std::size_t high = size_; low < high;) {
            const std::size_t middle = low + (high - low) / 2;
            if (holds((*this)[middle]))
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    // A loaded list must not grow.
    void transfer(Archive& archive) {
        const std::size_t size = archive.count(size_);
        if constexpr (Flat<T>) {
            if (archive.isLoading())
                pointAt(archive.table<T>(size), size);
            else
                save(archive);
        } else {
            for (std::size_t index = 0; index < size; ++index)
                archive(const_cast<T&>(archive.isLoading() ? push({}) : (*this)[index]));
        }
    }

private:
    using Allocator = std::allocator<T>;

    // Each segment is four times as long as the last. Its unused end is never touched.
    static std::size_t capacityOf(std::size_t segment) { return std::size_t{1} << (2 * segment); }
    static std::pair<std::size_t, std::size_t> locate(std::size_t index) {
        const std::size_t segment = (std::bit_width(3 * index + 1) - 1) / 2;
        return {segment, index - (capacityOf(segment) - 1) / 3};
    }

    static bool isSpilled(std::size_t segment) {
        return Spills && capacityOf(segment) * sizeof(T) >= (std::size_t{512} << 10);
    }

    void save(Archive& archive) const {
        constexpr std::size_t kPieceItems = (std::size_t{4} << 20) / sizeof(T) + 1;
        archive.startTable();
        for (std::size_t index = 0; index < size_;) {
            const auto [segment, place] = locate(index);
            const std::size_t items =
                std::min({kPieceItems, capacityOf(segment) - place, size_ - index});
            archive.write<T>({storage_->at(index), items});
            for (const auto& area : storage_->areas) area->releasePages();
            index += items;
        }
    }

    void pointAt(std::shared_ptr<T> items, std::size_t size) {
        storage_ = std::make_shared<Storage>();
        for (std::size_t segment = 0, first = 0; first < size; first += capacityOf(segment++))
            storage_->segments[segment] = items.get() + first;
        mapped_ = items.get();
        storage_->mapped = std::move(items);
        size_ = size;
    }

    struct Storage {
        ~Storage() {
            if (mapped) return;
            for (std::size_t index = 0; index < size; ++index) std::destroy_at(at(index));
            for (std::size_t segment = 0; segments[segment] != nullptr; ++segment)
                if (!isSpilled(segment))
                    Allocator().deallocate(segments[segment], capacityOf(segment));
        }
        void allocate(std::size_t segment) {
            if (isSpilled(segment)) {
                areas.push_back(std::make_unique<SpillArea>(capacityOf(segment) * sizeof(T)));
                segments[segment] = static_cast<T*>(areas.back()->data());
            } else {
                segments[segment] = Allocator().allocate(capacityOf(segment));
            }
        }
        T* at(std::size_t index) const {
            const auto [segment, place] = locate(index);
            return segments[segment] + place;
        }

        std::array<T*, 18> segments{};
        std::vector<std::unique_ptr<SpillArea>> areas;
        std::shared_ptr<T> mapped;  // all the items, if they were loaded
        std::size_t size = 0;
    };

    std::shared_ptr<Storage> storage_;
    const T* mapped_ = nullptr;  // as in the storage; its items lie in one piece
    std::size_t size_ = 0;
};

}  // namespace tidemark::server
