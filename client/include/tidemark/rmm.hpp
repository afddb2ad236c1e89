// tidemark::ResourceAdaptor, which records what is taken from an RMM or libcu++ memory resource:
//
//     tidemark::ResourceAdaptor recorded("rmm", rmm::device_async_resource_ref(pool));
//     rmm::device_buffer buffer(bytes, stream, recorded);
//
// It holds its upstream by value, so give it a resource_ref or a resource that can be copied. It
// has the interface of the CCCL that it is compiled with, and needs no header of RMM's. Without
// TIDEMARK_ENABLE it only forwards.
#ifndef TIDEMARK_RMM_HPP
#define TIDEMARK_RMM_HPP

#include <cuda_runtime_api.h>
#include <tidemark/tidemark.h>
#include <cuda/memory_resource>
#include <cuda/stream_ref>

#include <cstddef>
#include <new>
#include <string>
#include <utility>

namespace tidemark {

template <class Upstream>
class ResourceAdaptor {
public:
    static constexpr std::size_t kAlignment = 256;  // RMM's default

    // The pool is on the current device, and nests in the driver's blocks where those are recorded.
    ResourceAdaptor(std::string pool, Upstream upstream)
        : pool_(std::move(pool)), upstream_(std::move(upstream)) {
        TIDEMARK_POOL(pool_.c_str(), TIDEMARK_POOL_DEVICE, currentDevice(), nullptr);
    }

    Upstream get_upstream_resource() const { return upstream_; }

#if CCCL_VERSION >= 3001000
    void* allocate(::cuda::stream_ref stream, std::size_t size,
                   std::size_t alignment = kAlignment) {
        return take(size, [&] { return upstream_.allocate(stream, size, alignment); });
    }
    void deallocate(::cuda::stream_ref stream, void* block, std::size_t size,
                    std::size_t alignment = kAlignment) noexcept {
        upstream_.deallocate(stream, release(block, size), size, alignment);
    }
    void* allocate_sync(std::size_t size, std::size_t alignment = kAlignment) {
        return take(size, [&] { return upstream_.allocate_sync(size, alignment); });
    }
    void deallocate_sync(void* block, std::size_t size,
                         std::size_t alignment = kAlignment) noexcept {
        upstream_.deallocate_sync(release(block, size), size, alignment);
    }
#else
    void* allocate_async(std::size_t size, std::size_t alignment, ::cuda::stream_ref stream) {
        return take(size, [&] { return upstream_.allocate_async(size, alignment, stream); });
    }
    void deallocate_async(void* block, std::size_t size, std::size_t alignment,
                          ::cuda::stream_ref stream) noexcept {
        upstream_.deallocate_async(release(block, size), size, alignment, stream);
    }
    void* allocate(std::size_t size, std::size_t alignment = kAlignment) {
        return take(size, [&] { return upstream_.allocate(size, alignment); });
    }
    void deallocate(void* block, std::size_t size, std::size_t alignment = kAlignment) noexcept {
        upstream_.deallocate(release(block, size), size, alignment);
    }
#endif

    bool operator==(const ResourceAdaptor& other) const {
        return pool_ == other.pool_ && upstream_ == other.upstream_;
    }
    bool operator!=(const ResourceAdaptor& other) const { return !(*this == other); }
    friend constexpr void get_property(const ResourceAdaptor& /*adaptor*/,
                                       ::cuda::mr::device_accessible /*property*/) noexcept {}

private:
    static int currentDevice() {
        int device = 0;
        cudaGetDevice(&device);
        return device;
    }

    // An empty block is left out, since it may share its address with the next one.
    template <class Allocate>
    void* take(std::size_t size, Allocate allocateUpstream) {
        try {
            void* const block = allocateUpstream();
            if (size != 0) TIDEMARK_ALLOC_IN(pool_.c_str(), block, size);
            return block;
        } catch (const std::bad_alloc&) {  // rmm::out_of_memory is one
            TIDEMARK_OUT_OF_MEMORY(pool_.c_str(), size);
            throw;
        }
    }

    void* release(void* block, std::size_t size) const noexcept {
        if (size != 0) TIDEMARK_FREE_IN(pool_.c_str(), block);
        return block;
    }

    std::string pool_;
    Upstream upstream_;
};

}  // namespace tidemark

#endif
