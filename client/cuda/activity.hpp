// Kernels, copies and memsets, which CUPTI delivers in buffers some time after they have run.
#pragma once

#include <cstdint>

namespace tidemark::client::cuda::activity {

// If it fails, it says why.
bool start();

// Counts a kernel whose record is now due.
void expectKernel();

// CUPTI's manual promises correlation ids only while it also keeps a record of each driver call.
// That slows every call, so it is asked for only once a launch has come without an id.
void requireCorrelationIds();

// Takes the buffers whose work is all done. It does not wait for the GPU. A flush needs a
// RelaxedCapture, and so is never made in a callback.
void flush();

// Takes the rest, and counts what has not finished or never came as dropped.
void finish();
// In place of that, if the driver no longer answers. It only counts.
void abandon();

}  // namespace tidemark::client::cuda::activity
