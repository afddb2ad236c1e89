// What a record of the kind Fiber holds. A fiber is known by a key, which is never 0. The code that
// runs on a thread's own stack is a fiber too, since another thread may resume it.
#pragma once

#include "client/rings/record.hpp"

namespace tidemark::client {

// In the record's `pool`. Its `first` is the fiber's key.
enum class FiberEvent : Slot {
    Enter,  // `second` is the key of the thread's own fiber, and `text` is a name or 0
    End,    // it will not run again, and its key may be used for another
};

}  // namespace tidemark::client
