// Starts short children, one after another. Each allocates a little, frees it and exits.
//   tidemark-bench-children fork|exec COUNT
#include <sys/wait.h>
#include <unistd.h>
#include <cstdlib>
#include <string_view>

int main(int argc, char** argv) {
    const auto work = [] {
        for (std::size_t bytes = 16; bytes < 176; bytes += 16) {
            void* volatile block = std::malloc(bytes);
            std::free(block);
        }
        return 0;
    };
    if (argc != 3) return work();
    for (long left = std::strtol(argv[2], nullptr, 10); left > 0; --left) {
        const pid_t child = fork();
        if (child == 0 && argv[1] == std::string_view("exec")) execl(argv[0], argv[0], nullptr);
        if (child == 0) return work();
        int status = 1;
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) return 1;
    }
}
