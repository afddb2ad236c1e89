// Calls that allocate and free. A free is recorded on entry and an allocation on exit, since
// another thread may be given the address at once.
#include <utility>

#include "client/cuda/hook.hpp"
#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {
namespace {

using Memory = Pool::Memory;

std::uint64_t wordOf(auto pointer) { return (std::uint64_t)pointer; }

// A framework keeps what it allocates during a capture for as long as the graph lives.
std::string labelFor(const Call& call, Memory memory) {
    if (nextLabel().empty() && memory == Memory::Device && hook().captures.anyIn(call.context))
        return "kept for a CUDA graph";
    return std::string(nextLabel());
}

void allocate(const Call& call, Memory memory, const auto* address, std::uint64_t size,
              const char* kind) {
    if (call.returned(CUDA_ERROR_OUT_OF_MEMORY))
        call.recordOutOfMemory({memory, deviceOf(call.context)}, size);
    if (!call.succeeded()) return;
    hook().blocks.add({{memory, deviceOf(call.context)},
                       wordOf(*address),
                       size,
                       kind,
                       0,
                       call.context,
                       labelFor(call, memory)});
    hook().contexts.confirm(call.context);
}

void release(const Call& call, std::uint64_t address) {
    // It is carried from the entry to the exit, where a failed free is taken back.
    static constinit thread_local Block* freed = nullptr;
    if (call.entering()) {
        std::optional<Block> block = hook().blocks.remove(address);
        freed = block ? new Block(std::move(*block)) : nullptr;
        return;
    }
    const std::unique_ptr<Block> block(std::exchange(freed, nullptr));
    if (block != nullptr && !call.succeeded())
        hook().blocks.add(std::move(*block));
    else if (address != 0 && call.returned(CUDA_ERROR_INVALID_VALUE))  // an anomaly
        recorder().tidemark_free_in(
            textOf(hook().blocks.declare({Memory::Device, deviceOf(call.context)})), address);
}

constexpr auto onAlloc = [](const Call& call, const auto& given) {
    allocate(call, Memory::Device, given.dptr, given.bytesize, "device");
};

constexpr auto onAllocPitch = [](const Call& call, const auto& given) {
    const std::uint64_t row = call.succeeded() ? *given.pPitch : given.WidthInBytes;
    allocate(call, Memory::Device, given.dptr, row * given.Height, "pitched");
};

constexpr auto onAllocManaged = [](const Call& call, const auto& given) {
    allocate(call, Memory::Managed, given.dptr, given.bytesize, "managed");
};

constexpr auto onAllocHost = [](const Call& call, const auto& given) {
    allocate(call, Memory::Pinned, given.pp, given.bytesize, "pinned");
};

constexpr auto onRegister = [](const Call& call, const auto& given) {
    allocate(call, Memory::Registered, &given.p, given.bytesize, "registered");
};

constexpr auto onFree = [](const Call& call, const auto& given) { release(call, given.dptr); };

constexpr auto onFreeHost = [](const Call& call, const auto& given) {
    release(call, wordOf(given.p));
};

// ---- Stream-ordered pools ----

// Under capture these two only add a node.
constexpr auto onAllocAsync = [](const Call& call, const auto& given) {
    if (!call.succeeded() && !call.returned(CUDA_ERROR_OUT_OF_MEMORY)) return;
    CUmemoryPool handle = nullptr;
    if constexpr (requires { given.pool; }) handle = given.pool;
    Reserves::Source source =
        hook().streamPools.sourceOf(handle, call.deviceOfStream(given.hStream));
    CUgraph graph = call.capturingGraph(given.hStream);
    if (graph != nullptr && source.pool.memory == Memory::StreamOrdered)
        source.pool.memory = Memory::Graph;
    if (!call.succeeded()) return call.recordOutOfMemory(source.pool, given.bytesize);
    if (*given.dptr == 0) return;
    Block block{source.pool, *given.dptr, given.bytesize, "graph"};
    if (graph != nullptr)
        return hook().graphs.addNode(graph, nodeOfThisCall(), {{.allocates = std::move(block)}});
    block.kind = "stream-ordered";
    block.stream = call.idOf(given.hStream);
    hook().blocks.add(std::move(block));
    hook().reserves.noteUse(source);
    hook().contexts.confirm(call.context);
};

constexpr auto onFreeAsync = [](const Call& call, const auto& given) {
    CUgraph graph = call.capturingGraph(given.hStream);
    release(call, graph != nullptr ? 0 : given.dptr);
    if (graph != nullptr && call.succeeded())
        hook().graphs.addNode(graph, nodeOfThisCall(), {{.frees = given.dptr}});
};

constexpr auto onTrim = [](const Call& call, const auto& /*given*/) {
    if (call.succeeded()) hook().reserves.refreshSoon();
};

// ---- Virtual memory ----

// The driver is asked once for each place. It is 0 if the answer is late.
std::size_t knownPageSizeOf(const CUmemAllocationProp& properties) {
    struct Known {
        std::mutex mutex;
        std::map<std::pair<CUmemLocationType, int>, std::size_t> sizes;
    };
    static auto* const known = new Known;
    const std::pair place(properties.location.type, properties.location.id);
    const auto lookUp = [&] {
        const std::scoped_lock lock(known->mutex);
        return known->sizes[place];
    };
    if (const std::size_t size = lookUp(); size != 0) return size;
    hook().worker.await([properties, place] {
        const std::size_t size = pageSizeOf(properties).value_or(0);
        const std::scoped_lock lock(known->mutex);
        known->sizes[place] = size;
    });
    return lookUp();
}

std::string kindOfCreated(const CUmemAllocationProp& properties) {
    constexpr std::size_t kKiB = 1024;
    const std::size_t page = knownPageSizeOf(properties);
    if (page == 0) return "virtual, created";
    const bool large = page % (kKiB * kKiB) == 0;
    return "virtual, created, " + std::to_string(page / (large ? kKiB * kKiB : kKiB)) +
           (large ? " MiB pages" : " KiB pages");
}

constexpr auto onCreate = [](const Call& call, const auto& given) {
    if (!call.succeeded() && !call.returned(CUDA_ERROR_OUT_OF_MEMORY)) return;
    const Pool pool = Pool::at(given.prop->location, Memory::Device);
    if (!call.succeeded()) return call.recordOutOfMemory(pool, given.size);
    hook().virtualMemory.create(*given.handle, {.pool = pool,
                                                .size = given.size,
                                                .kind = kindOfCreated(*given.prop),
                                                .label = labelFor(call, pool.memory)});
};

constexpr auto onRetain = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().virtualMemory.retain(wordOf(given.addr));
};

constexpr auto onRelease = [](const Call& call, const auto& given) {
    if (call.entering()) hook().virtualMemory.release(given.handle);
};

constexpr auto onMap = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().virtualMemory.map(given.handle, given.ptr);
};

// On exit, since the addresses stay reserved for the caller.
constexpr auto onUnmap = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().virtualMemory.unmap(given.ptr, given.size);
};

// The first versions of the calls that have a _v2 take 32-bit pointers, and fail on today's GPUs.
constexpr Watch kMemoryCalls[] = {
    TIDEMARK_WATCH(cuMemAlloc_v2, onAlloc),
    TIDEMARK_WATCH(cuMemAllocPitch_v2, onAllocPitch),
    TIDEMARK_WATCH(cuMemAllocManaged, onAllocManaged),
    TIDEMARK_WATCH(cuMemAllocHost_v2, onAllocHost),
    TIDEMARK_WATCH(cuMemHostAlloc, onAllocHost),
    TIDEMARK_WATCH(cuMemHostRegister, onRegister),
    TIDEMARK_WATCH(cuMemHostRegister_v2, onRegister),
    TIDEMARK_WATCH(cuMemFree_v2, onFree),
    TIDEMARK_WATCH(cuMemFreeHost, onFreeHost),
    TIDEMARK_WATCH(cuMemHostUnregister, onFreeHost),
    TIDEMARK_WATCH_TWINS(cuMemAllocAsync, ptsz, onAllocAsync),
    TIDEMARK_WATCH_TWINS(cuMemAllocFromPoolAsync, ptsz, onAllocAsync),
    TIDEMARK_WATCH_TWINS(cuMemFreeAsync, ptsz, onFreeAsync),
    TIDEMARK_WATCH(cuMemPoolTrimTo, onTrim),
    TIDEMARK_WATCH(cuDeviceGraphMemTrim, onTrim),
    TIDEMARK_WATCH(cuMemCreate, onCreate),
    TIDEMARK_WATCH(cuMemRetainAllocationHandle, onRetain),
    TIDEMARK_WATCH(cuMemRelease, onRelease),
    TIDEMARK_WATCH(cuMemMap, onMap),
    TIDEMARK_WATCH(cuMemUnmap, onUnmap),
};

}  // namespace

std::span<const Watch> memoryCalls() { return kMemoryCalls; }

}  // namespace tidemark::client::cuda
