// How the sample library tells a test where its pointers are, and what they should be called.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct Probe {
    // `root` is the address of a pointer in a variable. `member`, unless it is null, is that of a
    // pointer in the object that the root points to, and so on. `name` is for the last of them.
    void (*expect)(const char* name, const void* root, const void* member, const void* inner);
    // Gives a pointer that is unlike any other, for the local variable `name` of `function`.
    void* (*make)(const char* function, const char* name);
    // Keeps a pointer in use up to here.
    void (*use)(const void* pointer);
    // Takes a copy of the stack and the registers.
    void (*stop)(void);
};

void describeCppGlobals(const struct Probe* probe);
void describeCGlobals(const struct Probe* probe);
void describeOpaqueStructs(const struct Probe* probe);
void runWithLocals(const struct Probe* probe);

#ifdef __cplusplus
}
#endif
