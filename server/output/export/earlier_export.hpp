// Recognises earlier exports in the two formats that have no plain header, so that a new export may
// replace them. client/files/file_kind.hpp knows the others.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::server {

bool isPprofExport(int file);

// Other tools write folded stacks too, so this can only be a close guess. `capture` is the one that
// is being exported.
bool isFoldedExport(int file, const Capture& capture);

}  // namespace tidemark::server
