// Kernels, copies and memsets, which CUPTI delivers in buffers some time after they have run.
#pragma once

#include <cstdint>

namespace tidemark::client::cuda::activity {

// If it fails, it says why.
bool start();

// Counts a kernel whose record is now due.
void expectKernel();

// Takes the buffers whose work is all done. It does not wait for the GPU.
void flush();

// Takes the rest, and counts what has not finished or never came as dropped.
void finish();

}  // namespace tidemark::client::cuda::activity
