// Classes whose definitions sample.cpp does not see.
#pragma once

#include <memory>

#include "sample.h"

namespace shop {

struct Store {
    virtual ~Store();
    void* label = nullptr;
};

struct Listener {
    virtual ~Listener();
};

class Facade {
public:
    Facade();
    ~Facade();

    struct Impl;
    std::unique_ptr<Impl> impl;
};

extern Store* store;
extern Listener* listener;
extern Facade* facade;

void describeHiddenClasses(const Probe* probe);

}  // namespace shop
