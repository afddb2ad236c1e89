/* Uses NVTX as the toolkit ships it, and knows nothing of Tidemark. */
#define _GNU_SOURCE
#include <nvtx3/nvToolsExt.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static nvtxRangeId_t request;
static pthread_barrier_t barrier;
static uint32_t workerId;
static void* volatile kept;

static nvtxEventAttributes_t eventOf(nvtxMessageType_t type, nvtxMessageValue_t message) {
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = type,
                                   .message = message};
}

static void* work(void* unused) {
    workerId = gettid();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    nvtxRangeEnd(request);
    nvtxMarkW(L"\u00e9\u20ac\U0001F30A");
    return unused;
}

static void useThreads(void) {
    pthread_t worker;
    pthread_barrier_init(&barrier, NULL, 2);
    request = nvtxRangeStartA("request");
    pthread_create(&worker, NULL, work, NULL);
    pthread_barrier_wait(&barrier);
    nvtxNameOsThreadW(workerId, L"named by another");
    pthread_barrier_wait(&barrier);
    pthread_join(worker, NULL);
    nvtxRangeEnd(request);
    nvtxRangeEnd(123456);
}

static void useDomains(void) {
    nvtxDomainHandle_t io = nvtxDomainCreateA("io");
    nvtxDomainHandle_t net = nvtxDomainCreateW(L"net");
    const nvtxEventAttributes_t read =
        eventOf(NVTX_MESSAGE_TYPE_REGISTERED,
                (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringA(io, "read")});
    const nvtxEventAttributes_t send =
        eventOf(NVTX_MESSAGE_TYPE_REGISTERED,
                (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringW(net, L"send")});
    printf("domain %d\n", nvtxDomainRangePushEx(io, &read));
    nvtxDomainRangePushEx(net, &send);
    nvtxDomainRangePop(nvtxDomainCreateA("io"));
    nvtxDomainRangePop(net);
    nvtxDomainRangeEnd(net, nvtxDomainRangeStartEx(net, &read));
    nvtxDomainMarkEx(io, &read);
    nvtxDomainDestroy(io);
}

static ucontext_t scheduler, fiber;

static void runFiber(void) {
    const nvtxEventAttributes_t send =
        eventOf(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "send"});
    nvtxDomainHandle_t net = nvtxDomainCreateA("net");
    nvtxDomainRangePushEx(net, &send);
    swapcontext(&fiber, &scheduler);
    kept = malloc(12345);
    nvtxDomainRangePop(net);
}

static void* resumeFiber(void* unused) {
    swapcontext(&scheduler, &fiber);
    return unused;
}

/* The fiber's range outlasts the range that it began in, and ends on another thread. */
static int useFiber(void) {
    static char stack[1 << 17];
    pthread_t thread;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){stack, 0, sizeof stack};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, runFiber, 0);
    nvtxRangePushA("outer");
    resumeFiber(NULL);
    nvtxRangePop();
    pthread_create(&thread, NULL, resumeFiber, NULL);
    return pthread_join(thread, NULL);
}

static void useAtExit(void) {
    nvtxRangePushA("at exit");
    nvtxRangePop();
}

int main(int argc, char** argv) {
    const nvtxEventAttributes_t ascii =
        eventOf(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "ascii"});
    const nvtxEventAttributes_t wide =
        eventOf(NVTX_MESSAGE_TYPE_UNICODE, (nvtxMessageValue_t){.unicode = L"wide"});
    if (argc > 1 && strcmp(argv[1], "fiber") == 0) return useFiber();
    atexit(useAtExit);
    nvtxNameOsThreadA(gettid(), "trainer");
    printf("outer %d\n", nvtxRangePushA("outer"));
    if (argc > 1 && fork() == 0) {
        nvtxRangePop();
        exit(0);
    }
    wait(NULL);
    printf("inner %d\n", nvtxRangePushW(L"inner"));
    kept = malloc(12345);
    printf("popped %d\n", nvtxRangePop());
    useDomains();
    nvtxRangePop();
    printf("extra %d\n", nvtxRangePop() < 0);
    nvtxRangePushEx(&ascii);
    nvtxRangePop();
    nvtxRangeEnd(nvtxRangeStartEx(&wide));
    nvtxRangeEnd(nvtxRangeStartW(L"started"));
    nvtxMarkA(NULL);
    nvtxMarkEx(&ascii);
    useThreads();
    return 0;
}
