// tidemark-new-delete SCENARIO: a program whose only blocks are those that it asks for here.
#include <tidemark/tidemark.hpp>

#include <cstdio>

TIDEMARK_REPLACE_NEW_DELETE("new");

namespace {

constexpr std::align_val_t kPage{4096};
int misaligned = 0;
int handlerCalls = 0;

void* checked(void* block, std::align_val_t alignment = std::align_val_t{16}) {
    const auto address = reinterpret_cast<std::uintptr_t>(block);
    misaligned += address == 0 || address % static_cast<std::size_t>(alignment) != 0 ? 1 : 0;
    return block;
}

// Each size is a bit of its own.
void everyForm() {
    operator delete(checked(operator new(16)));
    operator delete[](checked(operator new[](32)));
    operator delete(checked(operator new(64, std::nothrow)), std::nothrow);
    operator delete[](checked(operator new[](128, std::nothrow)), std::nothrow);
    operator delete(checked(operator new(1, kPage), kPage), kPage);
    operator delete[](checked(operator new[](2, kPage), kPage), kPage);
    operator delete(checked(operator new(4, kPage, std::nothrow), kPage), kPage, std::nothrow);
    operator delete[](checked(operator new[](8, kPage, std::nothrow), kPage), kPage, std::nothrow);
    operator delete(checked(operator new(256)), 256);
    operator delete[](checked(operator new[](512)), 512);
    operator delete(checked(operator new(1024, kPage), kPage), 1024, kPage);
    operator delete[](checked(operator new[](2048, kPage), kPage), 2048, kPage);
    operator delete(nullptr);
    checked(operator new(0));
    std::printf("misaligned=%d\n", misaligned);
}

void outOfMemory() {
    const volatile std::size_t tooMuch = std::size_t{1} << 62;
    std::set_new_handler([] {
        if (++handlerCalls == 3) std::set_new_handler(nullptr);
    });
    try {
        checked(operator new(tooMuch));
    } catch (const std::bad_alloc&) {
        std::printf("handlerCalls=%d\n", handlerCalls);
    }
    std::printf("nullWithoutHandler=%d\n", operator new[](tooMuch, kPage, std::nothrow) == nullptr);
    std::set_new_handler([] { throw std::bad_alloc(); });
    std::printf("nullAfterThrow=%d\n", operator new(tooMuch, std::nothrow) == nullptr);
}

void underAResource() {
    tidemark::MemoryResource resource("objects");
    checked(resource.allocate(40));
    checked(resource.allocate(4000));
}

}  // namespace

int main(int /*argc*/, char** argv) {
    const std::string_view scenario = argv[1];
    if (scenario == "everyForm") everyForm();
    if (scenario == "outOfMemory") outOfMemory();
    if (scenario == "underAResource") underAResource();
}
