// Turns the structs of records.hpp into payloads and back.
#pragma once

#include "protocol/chunk.hpp"

namespace tidemark::protocol {

// T is Process, Definitions, Timeline, Gpu, CheckpointStart, LiveBlocks, SiteStates,
// CheckpointEnd, HeapScan, ResidentBreakdown, JobChanges, End, Tick, Symbols or Advert.
template <class T>
Payload encode(const T& contents);

// Throws FormatError. Enumerators and pool ids are in range, and a stack's two lists are equally
// long; whether ids are defined is for the caller to check.
template <class T>
T decode(ByteView payload);

}  // namespace tidemark::protocol
