// The addresses that GPU work is given, taken from the arguments of the call that asks for it.
#pragma once

#include <memory>
#include <vector>

#include "client/cuda/blocks.hpp"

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

    void removeRepeats();
    void record(std::uint64_t correlation) const;

private:
    static void add(std::vector<std::uint64_t>& words, CUmemorytype type, const void* onHost,
                    CUdeviceptr onDevice);
};

class KernelArguments {
public:
    explicit KernelArguments(const Blocks& blocks) : blocks_(blocks) {}

    // Adds each aligned word that may point into a block. The arguments are as for cuLaunchKernel,
    // which also takes a CUkernel in place of a function.
    void scan(CUfunction function, void** arguments, void** extra, Accesses& found);

    // Once a module is unloaded, its functions' handles may come to mean others.
    void forgetFunctions();

private:
    struct Parameter {
        std::size_t offset = 0;
        std::size_t size = 0;
    };
    using Layout = std::vector<Parameter>;

    std::shared_ptr<const Layout> layoutOf(CUfunction function);
    void scanValue(const void* value, Parameter place, Accesses& found) const;
    void scanPacked(void** extra, Accesses& found) const;

    const Blocks& blocks_;
    std::mutex mutex_;
    std::unordered_map<CUfunction, std::shared_ptr<const Layout>> layouts_;
};

}  // namespace tidemark::client::cuda
