// Structs whose definitions sample_c.c does not see.
#include <stddef.h>

#include "sample.h"

struct twin {
    void* there;
    long more;
};

struct connection {
    int socket;
    char* buffer;
    struct twin* peer;
};

extern struct connection* connection;

void describeOpaqueStructs(const struct Probe* probe) {
    static struct connection only;
    static struct twin peer;
    connection = &only;
    only.peer = &peer;
    probe->expect("connection->buffer", &connection, &only.buffer, NULL);
    probe->expect("connection->peer->there", &connection, &only.peer, &peer.there);
}
