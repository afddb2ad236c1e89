// Holds and loses known amounts of memory, in the order of its arguments:
//   hold KIB    allocates a block                  free     frees all such blocks
//   lose KIB    allocates a block and forgets it   step     ends a step
//   worker KIB  has its forked worker hold a block zone     enters and leaves a zone
//   run CMD     waits for a shell command
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <tidemark/tidemark.h>
#include <unistd.h>

enum { MostBlocks = 16 };

static void* volatile held[MostBlocks];
static void* volatile lost;
static int heldCount;
static int toWorker = -1;

__attribute__((noinline)) static void holdBlock(size_t bytes) {
    if (heldCount < MostBlocks) held[heldCount++] = malloc(bytes);
}

__attribute__((noinline)) static void loseBlock(size_t bytes) {
    lost = malloc(bytes);
    lost = NULL;
}

static void serve(int socket) {
    size_t bytes = 0;
    while (read(socket, &bytes, sizeof bytes) > 0) {
        holdBlock(bytes);
        if (write(socket, "", 1) != 1) break;
    }
    exit(0);
}

static void askWorker(size_t bytes) {
    if (toWorker < 0) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) abort();
        const int isWorker = fork() == 0;
        close(ends[isWorker]);
        if (isWorker) serve(ends[0]);
        toWorker = ends[1];
    }
    char done = 0;
    if (write(toWorker, &bytes, sizeof bytes) < 0 || read(toWorker, &done, 1) != 1) abort();
}

static size_t bytesIn(const char* kibibytes) { return strtoul(kibibytes, NULL, 10) << 10; }

int main(int count, char** words) {
    for (int next = 1; next < count;) {
        const char* const word = words[next++];
        if (strcmp(word, "hold") == 0) holdBlock(bytesIn(words[next++]));
        if (strcmp(word, "lose") == 0) loseBlock(bytesIn(words[next++]));
        if (strcmp(word, "worker") == 0) askWorker(bytesIn(words[next++]));
        if (strcmp(word, "run") == 0 && system(words[next++]) != 0) abort();
        if (strcmp(word, "step") == 0) TIDEMARK_STEP();
        if (strcmp(word, "zone") == 0) {
            TIDEMARK_ZONE_BEGIN("work");
            TIDEMARK_ZONE_END();
        }
        while (strcmp(word, "free") == 0 && heldCount > 0) free(held[--heldCount]);
        // The clocks of two processes are aligned only so well, and the order of events must hold.
        usleep(2000);
    }
    if (toWorker >= 0 && (close(toWorker) != 0 || wait(NULL) < 0)) abort();
    return 0;
}
