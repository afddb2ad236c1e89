// The addresses that GPU work is given, taken from the arguments of the call that asks for it.
#pragma once

#include <memory>
#include <vector>

#include "client/cuda/blocks.hpp"
#include "client/cuda/contexts.hpp"

namespace tidemark::client::cuda {

struct Accesses {
    std::vector<std::uint64_t> reads;
    std::vector<std::uint64_t> writes;
    std::vector<std::uint64_t> possible;

    // For CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
    void addCopy(const auto& copy) {
        add(reads, copy.srcMemoryType, copy.srcHost, copy.srcDevice);
        add(writes, copy.dstMemoryType, copy.dstHost, copy.dstDevice);
    }

    void add(const Accesses& more);
    void removeRepeats();
    void record(std::uint64_t correlation) const;

private:
    static void add(std::vector<std::uint64_t>& words, CUmemorytype type, const void* onHost,
                    CUdeviceptr onDevice);
};

class KernelArguments {
public:
    KernelArguments(const Blocks& blocks, Contexts& contexts, Worker& worker)
        : blocks_(blocks), contexts_(contexts), worker_(worker) {}

    // Adds each aligned word that may point into a block. The arguments are as for cuLaunchKernel,
    // which also takes a CUkernel in place of a function.
    void scan(CUfunction function, CUcontext context, void** arguments, void** extra,
              Accesses& found);

    // Once a module is unloaded, its functions' handles may come to mean others.
    void forgetFunctions();

private:
    using Layout = std::vector<Parameter>;

    // Null if the driver has not answered in time.
    std::shared_ptr<const Layout> layoutOf(CUfunction function, CUcontext context);
    void learnLayout(CUfunction function, CUcontext context, std::uint64_t unloads);
    void scanValue(const void* value, Parameter place, Accesses& found) const;
    void scanPacked(void** extra, Accesses& found) const;

    const Blocks& blocks_;
    Contexts& contexts_;
    Worker& worker_;
    std::mutex mutex_;
    std::atomic<std::uint64_t> unloads_ = 0;
    std::unordered_map<CUfunction, std::shared_ptr<const Layout>> layouts_;
};

}  // namespace tidemark::client::cuda
