#pragma once

namespace tidemark::client {

// If the calling thread runs on `cpu` and may run elsewhere, moves it. It is not pinned.
void stepAsideFrom(int cpu);

}  // namespace tidemark::client
