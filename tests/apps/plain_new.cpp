// Knows nothing of Tidemark. It leaves three blocks of 1,024 bytes, from three forms of new.
#include <cstdint>
#include <new>

namespace {

struct alignas(256) Aligned {
    char bytes[1024];
};
struct Plain {
    char bytes[1024];
};

template <class T>
T* seen(T* block) {
    asm volatile("" : "+r"(block) : : "memory");
    return block;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int useNew() {
    for (int round = 0; round < 100; ++round) {
        delete seen(new Plain);
        delete[] seen(new Plain[1]);
        delete seen(new Aligned);
    }
    seen(new Plain);
    seen(new (std::nothrow) Plain[1]);
    if (reinterpret_cast<std::uintptr_t>(seen(new Aligned)) % alignof(Aligned) != 0) return 1;
    const volatile std::size_t tooMuch = SIZE_MAX / 4;
    try {
        seen(new char[tooMuch]);
    } catch (const std::bad_alloc&) {
        return 0;
    }
    return 1;
}

int main() { return useNew(); }
