// tidemark::Allocator, which records what a container takes from another allocator:
//
//     inline constexpr char kMeshes[] = "meshes";
//     std::vector<Vertex, tidemark::Allocator<Vertex, kMeshes>> vertices;
//
// The pool is part of the type. So the adapter has no state of its own, and no swap or move can
// free a block in another pool than it was allocated in.
#ifndef TIDEMARK_ALLOCATOR_HPP
#define TIDEMARK_ALLOCATOR_HPP

#include <tidemark/tidemark.h>

#include <memory>
#include <type_traits>
#include <utility>

namespace tidemark {
namespace detail {

template <class Backing, class T>
using Rebound = typename std::allocator_traits<Backing>::template rebind_alloc<T>;

#ifdef TIDEMARK_ENABLE

template <class Pointer>
const volatile void* rawPointer(const Pointer& pointer) {
    if constexpr (std::is_pointer_v<Pointer>)
        return pointer;
    else
        return detail::rawPointer(pointer.operator->());
}

template <class Backing, const char* Pool>
class RecordingAllocator {
    using Traits = std::allocator_traits<Backing>;

public:
    using value_type = typename Traits::value_type;
    using pointer = typename Traits::pointer;
    using const_pointer = typename Traits::const_pointer;
    using void_pointer = typename Traits::void_pointer;
    using const_void_pointer = typename Traits::const_void_pointer;
    using size_type = typename Traits::size_type;
    using difference_type = typename Traits::difference_type;
    using is_always_equal = typename Traits::is_always_equal;
    using propagate_on_container_copy_assignment =
        typename Traits::propagate_on_container_copy_assignment;
    using propagate_on_container_move_assignment =
        typename Traits::propagate_on_container_move_assignment;
    using propagate_on_container_swap = typename Traits::propagate_on_container_swap;

    template <class T>
    struct rebind {  // NOLINT(readability-identifier-naming): the standard's name
        using other = RecordingAllocator<Rebound<Backing, T>, Pool>;
    };

    RecordingAllocator() = default;

    // It is made as the backing allocator is, so the same code compiles when it is that allocator.
    template <class Source, std::enable_if_t<std::is_convertible_v<Source, Backing>, int> = 0>
    RecordingAllocator(Source source) : backing_(std::move(source)) {}

    template <class... Arguments,
              std::enable_if_t<std::is_constructible_v<Backing, Arguments...>, int> = 0>
    explicit RecordingAllocator(Arguments&&... arguments)
        : backing_(std::forward<Arguments>(arguments)...) {}

    template <class Other>
    RecordingAllocator(const RecordingAllocator<Other, Pool>& other) noexcept
        : backing_(other.backing_) {}

    // An empty block is left out, since it may share its address with the next one.
    [[nodiscard]] pointer allocate(size_type count) {
        pointer block = Traits::allocate(backing_, count);
        if (count != 0 && block != nullptr)
            TIDEMARK_ALLOC_IN(Pool, detail::rawPointer(block), count * sizeof(value_type[1]));
        return block;
    }

    void deallocate(pointer block, size_type count) noexcept {
        if (count != 0 && block != nullptr) TIDEMARK_FREE_IN(Pool, detail::rawPointer(block));
        Traits::deallocate(backing_, block, count);
    }

    template <class T, class... Arguments>
    void construct(T* place, Arguments&&... arguments) {
        Traits::construct(backing_, place, std::forward<Arguments>(arguments)...);
    }

    template <class T>
    void destroy(T* object) {
        Traits::destroy(backing_, object);
    }

    size_type max_size() const noexcept { return Traits::max_size(backing_); }

    RecordingAllocator select_on_container_copy_construction() const {
        return RecordingAllocator(Traits::select_on_container_copy_construction(backing_));
    }

    template <class Other>
    bool operator==(const RecordingAllocator<Other, Pool>& other) const noexcept {
        return backing_ == other.backing_;
    }

    template <class Other>
    bool operator!=(const RecordingAllocator<Other, Pool>& other) const noexcept {
        return !(*this == other);
    }

private:
    template <class, const char*>
    friend class RecordingAllocator;

    [[no_unique_address]] Backing backing_;
};

#else

template <class Backing, const char*>
using RecordingAllocator = Backing;

#endif

}  // namespace detail

// Without TIDEMARK_ENABLE this is `Backing` itself.
template <class T, const char* Pool, class Backing = std::allocator<T>>
using Allocator = detail::RecordingAllocator<detail::Rebound<Backing, T>, Pool>;

}  // namespace tidemark

#endif
