// Built without TIDEMARK_ENABLE, and linked with nothing.
#include <tidemark/query.hpp>

#include <cstdio>

int main() {
    tidemark_pause();
    const tidemark::Rows<tidemark_block> blocks = tidemark::liveBlocks();
    std::printf("paused=%d totals=%d blocks=%zu unsupported=%d\n", tidemark_is_paused(),
                tidemark::totals().has_value(), blocks.size(), blocks.error() == ENOTSUP);
}
