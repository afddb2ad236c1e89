// Built with several frame sizes, into libraries whose calls lie at the same offsets.

__attribute__((visibility("default"), noinline)) void pluginInner(void (*leaf)(void)) {
    char locals[FRAME_SIZE];
    __asm__ volatile("" : : "r"(locals) : "memory");
    leaf();
}

// Calls through the PLT, which is bound on first use.
__attribute__((visibility("default"))) void pluginEntry(void (*leaf)(void)) { pluginInner(leaf); }
