// The table for what changes while snapshots of it are being read.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "server/model/archive.hpp"

namespace tidemark::server {

// A vector whose copies share pages until one is edited. Copying counts as a write to the original:
// it belongs on the editing thread, and it ends the life of references that edit() gave.
template <class T>
class SharedVector {
public:
    SharedVector() = default;
    SharedVector(const SharedVector& other)
        : pages_(other.pages_), owned_(pages_.size(), false), size_(other.size_) {
        other.owned_ = owned_;
    }
    SharedVector(SharedVector&&) noexcept = default;
    SharedVector& operator=(SharedVector other) noexcept {
        pages_ = std::move(other.pages_);
        owned_ = std::move(other.owned_);
        size_ = other.size_;
        return *this;
    }

    std::size_t size() const { return size_; }
    const T& operator[](std::size_t index) const {
        return (*pages_[index / kPageItems])[index % kPageItems];
    }

    T& edit(std::size_t index) {
        const std::size_t page = index / kPageItems;
        if (!owned_[page]) [[unlikely]]
            own(page);
        return (*pages_[page])[index % kPageItems];
    }

    void growTo(std::size_t size) {
        while (pages_.size() * kPageItems < size) {
            pages_.push_back(std::make_shared<Page>());
            owned_.push_back(true);
        }
        if (size > size_) size_ = size;
    }

    // Returns the item's index.
    std::uint32_t push(T item) {
        growTo(size_ + 1);
        edit(size_ - 1) = std::move(item);
        return static_cast<std::uint32_t>(size_ - 1);
    }

    void transfer(Archive& archive) {
        const std::size_t size = archive.count(size_);
        if constexpr (!Flat<T>) {
            if (archive.isLoading()) growTo(size);
            for (std::size_t index = 0; index < size; ++index)
                archive(const_cast<T&>((*this)[index]));
        } else if (archive.isLoading()) {
            pages_.resize((size + kPageItems - 1) / kPageItems);
            const std::shared_ptr<Page> stored = archive.table<Page>(pages_.size());
            for (std::size_t page = 0; page < pages_.size(); ++page)
                pages_[page] = {stored, stored.get() + page};
            owned_.assign(pages_.size(), false);
            size_ = size;
        } else {
            archive.startTable();
            for (const std::shared_ptr<Page>& page : pages_) archive.write<T>(*page);
        }
    }

private:
    static constexpr std::size_t kPageItems = 64;
    using Page = std::array<T, kPageItems>;

    [[gnu::noinline]] void own(std::size_t page) {
        pages_[page] = std::make_shared<Page>(*pages_[page]);
        owned_[page] = true;
    }

    std::vector<std::shared_ptr<Page>> pages_;
    mutable std::vector<bool> owned_;
    std::size_t size_ = 0;
};

}  // namespace tidemark::server
