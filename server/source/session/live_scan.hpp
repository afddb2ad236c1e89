// Has a running program scanned for pointers, by joining it as a viewer for a moment.
#pragma once

#include "server/model/pointer_scan.hpp"

namespace tidemark::server {

struct LiveScan {
    // It has the process, the sites and their symbols, but no events.
    CapturePtr capture;
    ScanPtr scan;
};

// Blocks until the scan has come. Throws an Error that says why, if none does or if it failed.
LiveScan scanProcess(std::uint32_t pid);

}  // namespace tidemark::server
