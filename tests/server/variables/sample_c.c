// Variables of the kinds that C programs have.
#include <stddef.h>

#include "sample.h"

struct link {
    struct link* next;
};

typedef struct {
    size_t count;
    void* items[];
} Bag;

struct app {
    struct link clients;
    struct {
        char* anonymous;
    };
    union {
        char* text;
        void** list;
    } either;
    union {
        long number;
        char small[8];
        char* big;
    } value;
    _Atomic(Bag*) bag;
};

// This struct has the same name as another in sample_c_hidden.c.
struct twin {
    void* here;
};

struct connection* connection;
struct twin* twin;
static struct app* app;

static void** remember(void) {
    static void* memo;
    return &memo;
}

void describeCGlobals(const struct Probe* probe) {
    static struct app only;
    static struct twin local;
    static void* room[8];
    app = &only;
    twin = &local;
    only.bag = (Bag*)room;
    probe->expect("app->clients", &app, &only.clients.next, NULL);
    probe->expect("app->anonymous", &app, &only.anonymous, NULL);
    probe->expect("app->either", &app, &only.either.list, NULL);
    probe->expect("app->value.big", &app, &only.value.big, NULL);
    probe->expect("app->bag->items", &app, (void*)&only.bag, &room[5]);
    probe->expect("remember::memo", remember(), NULL, NULL);
    probe->expect("twin->here", &twin, &local.here, NULL);
    describeOpaqueStructs(probe);
}
