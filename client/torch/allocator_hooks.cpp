// Records the blocks of PyTorch's allocators, from the calls that they make for its profiler.
//
// The CPU allocator goes through a reporter, which keeps a locked table of blocks while
// memoryProfilingEnabled() is true. That would change the profiler's results, and could deadlock a
// forked worker. So blocks are taken on their way into the reporter, which is told the truth.
#include <tidemark/backend.h>
#include <array>
#include <cstdio>

#include "client/preload/hook.hpp"
#include "client/torch/c10.hpp"

namespace tidemark::client::torch {
namespace {

struct TensorPool {
    std::atomic<bool> declared;
    std::atomic<std::size_t> reservedBytes;
    std::array<char, sizeof "torch:cuda:127"> name;
};

constexpr std::size_t kCpuPool = 128;
constinit std::array<TensorPool, kCpuPool + 1> pools{};
[[gnu::tls_model("initial-exec")]] constinit thread_local bool inCpuReporter = false;

// Two threads may do this at once, to the same effect.
void declare(TensorPool& pool, Device device) {
    decltype(pool.name) name{"torch:cpu"};
    if (device.type == Device::Type::Cuda) {
        std::snprintf(name.data(), name.size(), "torch:cuda:%d", device.index & 127);
        const tidemark_text driver = tidemark_text_of(name.data() + sizeof "torch");
        tidemark_pool(driver, TIDEMARK_POOL_DEVICE, device.index, {});
        tidemark_pool(tidemark_text_of(name.data()), TIDEMARK_POOL_DEVICE, device.index, driver);
    } else {
        tidemark_pool(tidemark_text_of(name.data()), TIDEMARK_POOL_HOST, 0,
                      tidemark_text_of("malloc"));
    }
    pool.name = name;
    pool.declared.store(true, std::memory_order_release);
}

// Null for a device of another make.
TensorPool* poolOf(Device device) {
    const bool onCpu = device.type == Device::Type::Cpu;
    if (!onCpu && (device.type != Device::Type::Cuda || device.index < 0)) {
        tidemark_notice_missed(
            tidemark_text_of("PyTorch's tensors are recorded only on the CPU and CUDA"));
        return nullptr;
    }
    TensorPool& pool = pools[onCpu ? kCpuPool : static_cast<std::size_t>(device.index)];
    if (!pool.declared.load(std::memory_order_acquire)) declare(pool, device);
    return &pool;
}

// A negative size is a free. The CUDA allocator holds its device's lock during the call.
[[gnu::always_inline]] inline void recordUsage(const void* block, std::int64_t bytes,
                                               std::size_t reserved, Device device) {
    if (block == nullptr || bytes == 0 || isSanitized()) return;
    TensorPool* const pool = poolOf(device);
    if (pool == nullptr) return;
    const tidemark_text name = tidemark_text_of(pool->name.data());
    if (device.type != Device::Type::Cpu && pool->reservedBytes.exchange(reserved) != reserved)
        tidemark_reserved(name, reserved);
    const auto address = reinterpret_cast<std::uintptr_t>(block);
    if (bytes > 0)
        tidemark_alloc_in(name, address, bytes, {});
    else
        tidemark_free_in(name, address);
}

[[gnu::always_inline]] inline void recordFailure(std::uint64_t bytes, std::size_t reserved,
                                                 Device device) {
    TensorPool* const pool = isSanitized() ? nullptr : poolOf(device);
    if (pool == nullptr) return;
    const tidemark_text name = tidemark_text_of(pool->name.data());
    // It has just given back all that it could.
    if (pool->reservedBytes.exchange(reserved) != reserved) tidemark_reserved(name, reserved);
    tidemark_out_of_memory(name, bytes, 0, 0);
}

template <class Function, class... Arguments>
[[gnu::always_inline]] inline void forward(Function RealFunctions::*which, Arguments... arguments) {
    if (const Function function = realFunctions(__builtin_return_address(0)).*which)
        function(arguments...);
}

template <class Function, class... Arguments>
[[gnu::always_inline]] inline void forwardToReporter(Function which, Arguments... arguments) {
    inCpuReporter = true;
    forward(which, arguments...);
    inCpuReporter = false;
}

constexpr Device kCpu{Device::Type::Cpu, -1};

}  // namespace

void forgetPools() {
    for (TensorPool& pool : pools) {
        pool.declared.store(false);
        pool.reservedBytes.store(0);
    }
}

TIDEMARK_HOOK bool isEnabled() asm(TIDEMARK_C10_IS_ENABLED);
TIDEMARK_HOOK void reportUsage(void* block, std::int64_t bytes, std::size_t allocated,
                               std::size_t reserved, Device device) asm(TIDEMARK_C10_REPORT_USAGE);
TIDEMARK_HOOK void reportFailure(std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                                 Device device) asm(TIDEMARK_C10_REPORT_FAILURE);
TIDEMARK_HOOK void cpuNew(void* reporter, void* block, std::size_t bytes) asm(TIDEMARK_C10_CPU_NEW);
TIDEMARK_HOOK void cpuDelete(void* reporter, void* block) asm(TIDEMARK_C10_CPU_DELETE);

// True for any other caller, such as a reporter that was inlined, so that it reports its blocks.
bool isEnabled() {
    if (!inCpuReporter) return true;
    const auto theirs = realFunctions(__builtin_return_address(0)).isEnabled;
    return theirs != nullptr && theirs();
}

void reportUsage(void* block, std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                 Device device) {
    forward(&RealFunctions::reportUsage, block, bytes, allocated, reserved, device);
    if (!inCpuReporter) recordUsage(block, bytes, reserved, device);
}

void reportFailure(std::int64_t bytes, std::size_t allocated, std::size_t reserved, Device device) {
    forward(&RealFunctions::reportFailure, bytes, allocated, reserved, device);
    // On the CPU it is malloc that failed, and that is recorded already.
    if (device.type != Device::Type::Cpu) recordFailure(bytes, reserved, device);
}

void cpuNew(void* reporter, void* block, std::size_t bytes) {
    forwardToReporter(&RealFunctions::cpuNew, reporter, block, bytes);
    recordUsage(block, static_cast<std::int64_t>(bytes), 0, kCpu);
}

void cpuDelete(void* reporter, void* block) {
    forwardToReporter(&RealFunctions::cpuDelete, reporter, block);
    recordUsage(block, -1, 0, kCpu);
}

}  // namespace tidemark::client::torch
