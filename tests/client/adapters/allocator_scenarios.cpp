// Containers on the adapters. Each prints what its backing allocator counted.
#include <algorithm>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <unordered_map>
#include <vector>

#include "scenario.hpp"

namespace {

class CountingResource : public std::pmr::memory_resource {
public:
    void tellAll() const {
        tell("allocations", allocations_);
        tell("frees", frees_);
        tell("allocatedBytes", allocatedBytes_);
        tell("liveBytes", liveBytes_);
        tell("peakBytes", peakBytes_);
    }

private:
    void* do_allocate(std::size_t size, std::size_t alignment) override {
        if (size > 1U << 30) throw std::bad_alloc();
        ++allocations_;
        allocatedBytes_ += size;
        peakBytes_ = std::max(peakBytes_, liveBytes_ += size);
        return arena_.allocate(size, alignment);
    }

    void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
        ++frees_;
        liveBytes_ -= size;
        arena_.deallocate(block, size, alignment);
    }

    bool do_is_equal(const memory_resource& other) const noexcept override {
        return this == &other;
    }

    std::pmr::unsynchronized_pool_resource arena_;
    std::uint64_t allocations_ = 0, frees_ = 0, allocatedBytes_ = 0, liveBytes_ = 0, peakBytes_ = 0;
};

// The least that an allocator can be: it has state, and no default or implicit constructor.
template <class T>
struct MinimalAllocator {
    using value_type = T;

    explicit MinimalAllocator(CountingResource& source) : resource(&source) {}
    template <class U>
    MinimalAllocator(const MinimalAllocator<U>& other) : resource(other.resource) {}

    T* allocate(std::size_t count) {
        return std::pmr::polymorphic_allocator<T>(resource).allocate(count);
    }
    void deallocate(T* block, std::size_t count) {
        std::pmr::polymorphic_allocator<T>(resource).deallocate(block, count);
    }
    bool operator==(const MinimalAllocator& other) const { return resource == other.resource; }
    bool operator!=(const MinimalAllocator& other) const { return resource != other.resource; }

    CountingResource* resource;
};

struct alignas(256) Wide {};

constexpr char kContainers[] = "containers";

template <class T>
using OverMinimal = tidemark::Allocator<T, kContainers, MinimalAllocator<char>>;
template <class T>
using OverPolymorphic = tidemark::Allocator<T, kContainers, std::pmr::polymorphic_allocator<T>>;

static_assert(sizeof(std::vector<int, tidemark::Allocator<int, kContainers>>) ==
              sizeof(std::vector<int>));

template <template <class> class Allocator>
void useContainers(Allocator<int> allocator) {
    using Entry = std::pair<const int, int>;
    std::vector<int, Allocator<int>> numbers(allocator);
    std::deque<int, Allocator<int>> queue(allocator);
    std::map<int, int, std::less<>, Allocator<Entry>> sorted(allocator);
    std::unordered_map<int, int, std::hash<int>, std::equal_to<>, Allocator<Entry>> hashed(
        allocator);
    for (int number = 0; number < 500; ++number) {
        numbers.push_back(number);
        queue.push_front(number);
        sorted[number] = hashed[number] = number;
        sorted.erase(number / 2);
    }
    decltype(numbers) other(numbers, allocator);
    other.swap(numbers);
    numbers = std::move(other);
    const auto wide = std::allocate_shared<Wide>(allocator);
    tell("misaligned", reinterpret_cast<std::uintptr_t>(wide.get()) % alignof(Wide));
    try {
        numbers.reserve(1U << 30);
    } catch (const std::bad_alloc&) {
        tell("refused", 1);
    }
    [[maybe_unused]] const int* const kept = allocator.allocate(25);
}

SCENARIO(memoryResource) {
    CountingResource backing;
    tidemark::MemoryResource resource(std::string("contain") + "ers", &backing);
    useContainers<std::pmr::polymorphic_allocator>(&resource);
    backing.tellAll();
}

SCENARIO(minimalBacking) {
    CountingResource backing;
    useContainers<OverMinimal>(OverMinimal<int>(backing));
    backing.tellAll();
}

SCENARIO(polymorphicBacking) {
    CountingResource backing;
    useContainers<OverPolymorphic>(&backing);
    backing.tellAll();
}

SCENARIO(backingRules) {
    CountingResource first;
    CountingResource second;
    using Inner = std::vector<int, OverPolymorphic<int>>;
    std::list<Inner, OverPolymorphic<Inner>> outer(&first);
    const Inner& inner = outer.emplace_back(10U, 1);
    tell("passedDown", inner.get_allocator() == outer.get_allocator());
    tell("copyUsesDefault", Inner(inner).get_allocator() == OverPolymorphic<int>());
    tell("unequal", OverPolymorphic<int>(&first) != OverPolymorphic<int>(&second));
    const std::vector<int, tidemark::Allocator<int, kContainers>> plain(3);
}

SCENARIO(arenaOnResource) {
    CountingResource backing;
    tidemark::MemoryResource chunks("chunks", &backing);
    std::pmr::monotonic_buffer_resource arena(4096, &chunks);
    tidemark::MemoryResource objects("objects", &arena);
    objects.deallocate(objects.allocate(0), 0);
    for (int count = 0; count < 100; ++count) std::memset(objects.allocate(100), 0, 100);
    arena.release();
    backing.tellAll();
}

}  // namespace
