#include "sample_hidden.hpp"

namespace shop {
namespace {

struct DiskStore : Store, virtual Listener {
    void* pages = nullptr;
};

}  // namespace

struct Facade::Impl {
    long size = 0;
    char* buffer = nullptr;
};

Store::~Store() = default;
Listener::~Listener() = default;
Facade::Facade() : impl(new Impl) {}
Facade::~Facade() = default;

void describeHiddenClasses(const Probe* probe) {
    static DiskStore disk;
    static Facade only;
    store = &disk;
    listener = &disk;
    facade = &only;
    probe->expect("shop::store->label", &store, &disk.label, nullptr);
    probe->expect("shop::store->pages", &store, &disk.pages, nullptr);
    probe->expect("shop::listener->pages", &listener, &disk.pages, nullptr);
    probe->expect("shop::facade->impl->buffer", &facade, &only.impl, &only.impl->buffer);

    // The first word of this object is the vtable of its member, and not of a derived class.
    struct Wrapper {
        Store first;
    };
    static Wrapper* wrapper;
    wrapper = reinterpret_cast<Wrapper*>(&disk);
    probe->expect("", &wrapper, &disk.pages, nullptr);
}

}  // namespace shop
