// Jumps out of the macros from a signal handler, again and again. Each landing leaves one block.
#include <sys/time.h>
#include <tidemark/tidemark.h>
#include <csetjmp>
#include <csignal>
#include <string>

namespace {

sigjmp_buf landing;
volatile std::uint64_t jumps = 0;
std::uint64_t marks = 0;

}  // namespace

int main() {
    std::signal(SIGALRM, [](int) { siglongjmp(landing, 1); });
    sigsetjmp(landing, 1);
    jumps = jumps + 1;
    TIDEMARK_ALLOC_LABELED("default", jumps << 12, 10, "landed");
    if (jumps == 300) return 0;
    const itimerval once{{}, {0, static_cast<long>(50 + jumps)}};
    setitimer(ITIMER_REAL, &once, nullptr);
    // Ever new texts keep the thread's slots changing, and its pages turning.
    for (;;) TIDEMARK_MARK(std::to_string(++marks % 5000).c_str());
}
