// A machine with two GPUs, simulated as far as the hook can tell. It is built as libcuda.so.1 and
// libcupti.so, from NVIDIA's headers, and it ends the process if the hook does something that a
// real driver would punish. It shows that the hook's logic is right, not that a driver behaves like
// this.
#pragma once

#include <cupti.h>

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "places.hpp"

// The types behind the driver's handles. The names are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming)
struct CUctx_st {
    int device = 0;
    unsigned long long id = 0;
    std::atomic<bool> alive = false;
};

struct CUfunc_st {
    const char* name = "";
    std::vector<std::pair<std::size_t, std::size_t>> parameters;  // offset and size
    bool isLibraryKernel = false;                                 // so its handle is a CUkernel
};

struct CUgraphNode_st {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUDA_KERNEL_NODE_PARAMS kernel{};
    std::size_t bytes = 0;  // that it allocates
};

struct CUgraph_st {
    std::deque<CUgraphNode_st> nodes;
};

struct CUstream_st {
    std::uint32_t id = 0;
    CUgraph capturing = nullptr;
    std::int64_t busyUntil = 0;
    CUcontext context = nullptr;  // null if it goes with any
};

struct CUmemPoolHandle_st {
    std::atomic<std::uint64_t> reserved = 0;
    std::atomic<std::uint64_t> mostReserved = 0;
    std::atomic<bool> alive = true;
};

struct CUpti_Subscriber_st {
    CUpti_CallbackFunc callback = nullptr;
    std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled;
    std::set<CUpti_ActivityKind> activities;
    std::function<void(std::uint8_t**, std::size_t*, std::size_t*)> requestBuffer;
    std::function<void(std::uint8_t*, std::size_t, std::size_t)> completeBuffer;
    std::vector<std::uint8_t> records;
    std::vector<std::size_t> recordEnds;
    std::atomic<std::size_t> droppedRecords = 0;
};
// NOLINTEND(readability-identifier-naming)

namespace simulated {

inline constexpr std::uint64_t kDeviceBytes = 16384 * kMiB;
inline constexpr std::uint64_t kContextBytes = 300 * kMiB;

struct Machine {
    std::mutex mutex;  // for the containers
    std::array<CUctx_st, 2> contexts;
    std::array<std::atomic<std::uint64_t>, 2> usedBytes{};
    std::array<std::atomic<std::uint64_t>, 2> graphBytes{};
    std::array<CUmemPoolHandle_st, 2> defaultPools;
    CUstream_st legacyStream{7};
    CUstream_st perThreadStream{8};
    std::atomic<int> captures = 0;
    std::atomic<int> memoryQueries = 0;
    // Once it is set, the next query of free memory clears it and never returns.
    std::atomic<bool> hangs = false;

    std::array<CUpti_Subscriber_st, 2> subscribers;
    std::atomic<int> subscriberCount = 0;
    void (*cuptiSeesContext)() = nullptr;
    // Unless SIMULATED_LAZY_CORRELATION is set, calls have correlation ids without this too.
    std::atomic<bool> recordsCalls = false;
    std::atomic<int> flushes = 0;
};

Machine& machine();
[[noreturn]] void punish(const char* offence);
// A number from the environment.
unsigned chosen(const char* variable, unsigned otherwise);

// Each function of the driver and the runtime begins with this.
Machine& enter();
void requireNoCapture(const char* call);
void requireRelaxedMode(const char* call);

// Marks a callback, in which the thread must not call the driver. With SIMULATED_LOCKED_CALLBACKS
// the driver also holds its lock meanwhile, so that other threads' calls wait.
class InCallback {
public:
    explicit InCallback(bool ofTheDriver = false);
    InCallback(const InCallback&) = delete;
    InCallback& operator=(const InCallback&) = delete;
    ~InCallback();

private:
    std::unique_lock<std::mutex> lock_;
};

// CUPTI's clock, which is not Tidemark's.
std::int64_t gpuNow();

// Loads the injection, as cuInit does.
void startDriver();
// Starts the driver, makes the device's primary context if need be, and makes it current.
void useDevice(int device);
CUcontext currentContext();
CUresult destroyContext(int device);
void announce(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

// Both are announced in a resource callback.
void addStream(CUstream stream);
CUgraphNode addNode(CUgraph graph, const CUgraphNode_st& node = {});

void reservePinnedSpace();
CUresult pin(void** block, std::size_t size);
CUresult unpin(void* block);

// Runs `body` between the two callbacks of a driver call.
CUresult call(CUpti_CallbackId id, const void* parameters, const std::function<CUresult()>& body);
// Of this thread's last call.
std::uint32_t correlation();

// Returns once the hook's thread has done a whole round since the call.
void awaitRound();

void addRecord(const void* record, std::size_t bytes);
// Puts a kernel on the stream, behind its other work.
void runKernel(CUstream stream, const char* name, std::int64_t nanoseconds,
               std::uint32_t graph = 0);

}  // namespace simulated

// Calls the driver's function `name` with the arguments that follow. `body` gives its result.
#define DRIVER_DOES(body, name, ...)                                          \
    [&] {                                                                     \
        const name##_params given{__VA_ARGS__};                               \
        return simulated::call(CUPTI_DRIVER_TRACE_CBID_##name, &given, body); \
    }()
#define DRIVER_GIVES(result, name, ...)                                                        \
    [&] {                                                                                      \
        const name##_params given{__VA_ARGS__};                                                \
        return simulated::call(CUPTI_DRIVER_TRACE_CBID_##name, &given, [] { return result; }); \
    }()
#define DRIVER(name, ...)                                              \
    [&] {                                                              \
        const name##_params given{__VA_ARGS__};                        \
        return simulated::call(CUPTI_DRIVER_TRACE_CBID_##name, &given, \
                               [] { return CUDA_SUCCESS; });           \
    }()
