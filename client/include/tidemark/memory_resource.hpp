// tidemark::MemoryResource, which records what is taken from another std::pmr::memory_resource:
//
//     tidemark::MemoryResource particles("particles", &upstream);
//     std::pmr::vector<Particle> all(&particles);
#ifndef TIDEMARK_MEMORY_RESOURCE_HPP
#define TIDEMARK_MEMORY_RESOURCE_HPP

#include <tidemark/tidemark.h>

#include <cstddef>
#include <memory_resource>
#include <string>
#include <string_view>

namespace tidemark {

#ifdef TIDEMARK_ENABLE

class MemoryResource final : public std::pmr::memory_resource {
public:
    explicit MemoryResource(std::string_view pool,
                            std::pmr::memory_resource* upstream = std::pmr::get_default_resource())
        : pool_(pool), upstream_(upstream) {}
    MemoryResource(const MemoryResource&) = delete;
    MemoryResource& operator=(const MemoryResource&) = delete;

    std::pmr::memory_resource* upstream_resource() const noexcept { return upstream_; }

private:
    // An empty block is left out, since it may share its address with the next one.
    void* do_allocate(std::size_t size, std::size_t alignment) override {
        void* const block = upstream_->allocate(size, alignment);
        if (size != 0) TIDEMARK_ALLOC_IN(pool_.c_str(), block, size);
        return block;
    }

    void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
        if (size != 0) TIDEMARK_FREE_IN(pool_.c_str(), block);
        upstream_->deallocate(block, size, alignment);
    }

    // A block that was given back through any other resource would look like a leak.
    bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override {
        return this == &other;
    }

    std::string pool_;
    std::pmr::memory_resource* upstream_;
};

#else

// Stands for the upstream resource, down to its address, so not even a virtual call is left.
class MemoryResource final {
    using Resource = std::pmr::memory_resource;

public:
    [[gnu::always_inline]] explicit MemoryResource(
        std::string_view /*pool*/, Resource* upstream = std::pmr::get_default_resource())
        : upstream_(upstream) {}
    MemoryResource(const MemoryResource&) = delete;
    MemoryResource& operator=(const MemoryResource&) = delete;

    [[gnu::always_inline]] Resource* upstream_resource() const noexcept { return upstream_; }
    [[gnu::always_inline]] Resource* operator&() const noexcept { return upstream_; }
    [[gnu::always_inline]] operator Resource&() const noexcept { return *upstream_; }

    [[nodiscard, gnu::always_inline]] void* allocate(
        std::size_t size, std::size_t alignment = alignof(std::max_align_t)) {
        return upstream_->allocate(size, alignment);
    }

    [[gnu::always_inline]] void deallocate(void* block, std::size_t size,
                                           std::size_t alignment = alignof(std::max_align_t)) {
        upstream_->deallocate(block, size, alignment);
    }

    [[gnu::always_inline]] bool is_equal(const Resource& other) const noexcept {
        return upstream_->is_equal(other);
    }

private:
    Resource* upstream_;
};

#endif

}  // namespace tidemark

#endif
