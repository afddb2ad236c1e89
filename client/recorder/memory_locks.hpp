// mlockall() for the app, such that Tidemark's own mappings use up none of `ulimit -l`.
#pragma once

namespace tidemark::client {

int lockAllOfTheApp(int flags);

}  // namespace tidemark::client
