// What the CUDA scenarios share. They call the simulated driver as an app or its runtime would.
#pragma once

#include <thread>

#include "machine.hpp"
#include "scenario.hpp"

inline void allocateAt(CUdeviceptr address, std::size_t size = kMiB) {
    simulated::machine().usedBytes.at(simulated::currentContext()->device) += size;
    DRIVER(cuMemAlloc_v2, &address, size);
}

inline void allocateSlots(int count) {
    simulated::useDevice(0);
    for (int slot = 1; slot <= count; ++slot) allocateAt(at(slot));
}

inline void* asPointer(std::uint64_t address) { return reinterpret_cast<void*>(address); }

template <class... Values>
void launch(CUfunction function, CUstream stream, Values... values) {
    std::array<void*, sizeof...(Values)> arguments{&values...};
    const auto run = [&] {
        if (stream->capturing != nullptr)
            simulated::addNode(stream->capturing);
        else
            simulated::runKernel(stream, function->name, 1000);
        return CUDA_SUCCESS;
    };
    DRIVER_DOES(run, cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data());
}
