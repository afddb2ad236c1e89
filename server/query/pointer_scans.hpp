// Which of a capture's pointer scans answers what, and what their holders are called.
#pragma once

#include "server/model/pointer_scan.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {

class TellingFrames;

using protocol::HolderNumber;

inline Verdict verdictOf(protocol::Reach reach) {
    if (reach == protocol::Reach::Reachable) return Verdict::Reachable;
    return reach == protocol::Reach::Lost ? Verdict::Lost : Verdict::LostIndirectly;
}

// The scan that decides what has leaked: the one at exit, of a capture that ended. Null if there
// is none, or if it failed.
ScanPtr verdictScanOf(const Capture& capture);
// The scan that describes the program: the one before tear-down, else the one at exit, else the
// latest on request. Null if all of them failed.
ScanPtr holderScanOf(const Capture& capture);

// Whether scans cover the blocks of a site.
bool isScannedSite(const Capture& capture, SiteIndex site);

// "server->cache", "blocks from loadTable (app.cpp:11)" or "Session objects from accept
// (app.cpp:30)". A holder of lost blocks is "lost blocks", "lost cycles" or the like.
std::string nameOfHolder(TellingFrames& frames, const protocol::Holder& holder);

}  // namespace tidemark::server
