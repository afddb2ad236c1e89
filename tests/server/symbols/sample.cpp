#include "sample.hpp"

#include <map>
#include <string>

using tidemark::test::SampleCall;

namespace sample {
namespace {

[[gnu::noinline]] void noteCaller(SampleCall& call) {
    call.returnAddress = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
}

[[gnu::always_inline]] inline void inlinedHelper(SampleCall& call) {
    noteCaller(call);
    call.inlinedLine = __LINE__ - 1;
}

}  // namespace

template <class Key>
struct Cache {
    [[gnu::noinline]] void grow(SampleCall& call) {
        inlinedHelper(call);
        call.methodLine = __LINE__ - 1;
        entries[std::to_string(call.methodLine)] += 1;
    }

    std::map<std::string, Key> entries;
};

}  // namespace sample

extern "C" [[gnu::visibility("default")]] void runSample(SampleCall& call) {
    sample::Cache<int>().grow(call);
}
