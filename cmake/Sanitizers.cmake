# How the code is built when TIDEMARK_SANITIZE names sanitizers. CI builds everything twice in this
# way, so much of this file is there to save time.

# For programs that tests give to `tidemark run`, which cannot record one that has a sanitizer.
function(tidemark_never_sanitize)
    set_target_properties(${ARGN} PROPERTIES TIDEMARK_NEVER_SANITIZE ON)
endfunction()

# UBSan's checks of pointers double the time to compile. This leaves pointers to ASan, in the
# targets that the calling folder adds from here on.
function(tidemark_leave_pointers_to_asan)
    if(TIDEMARK_SANITIZE MATCHES undefined)
        add_compile_options(-fno-sanitize=alignment,null,object-size,pointer-overflow,vptr)
    endif()
endfunction()

# For the targets that the calling folder adds from here on, where optimising would take longer than
# it saves in one run of the tests. A build for long fuzzing stays optimised.
function(tidemark_sanitize_unoptimised)
    if(TIDEMARK_SANITIZE AND NOT TIDEMARK_SANITIZE MATCHES fuzzer)
        add_compile_options(-O0)
    endif()
endfunction()

block()
    if(NOT TIDEMARK_SANITIZE)
        return()
    endif()
    set(compile -fsanitize=${TIDEMARK_SANITIZE} -fno-sanitize-recover=all)
    set(link -fsanitize=${TIDEMARK_SANITIZE})

    # The client's library is also the collector's program, so the runtime must be a shared library.
    # GCC's always is. Clang needs to be told, and it lacks GCC's macros.
    if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
        if(TIDEMARK_SANITIZE MATCHES thread)
            # The shared runtime of Clang 14 crashes as it starts. GCC's has the same interface, but
            # cannot read line numbers from Clang's DWARF 5.
            list(APPEND compile -D__SANITIZE_THREAD__ -fdebug-default-version=4)
            list(APPEND link -fno-sanitize-link-runtime -ltsan)
        else()
            execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
                OUTPUT_VARIABLE runtimes OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
            list(APPEND link -shared-libsan -Wl,-rpath=${runtimes})
        endif()
        if(TIDEMARK_SANITIZE MATCHES address)
            list(APPEND compile -D__SANITIZE_ADDRESS__)
        endif()
        # Or a precompiled header from ccache would be refused as out of date.
        add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
        # Clang would warn of names that only meet in a joined unit, and of each C function whose
        # definition does not repeat its declaration's attribute.
        add_compile_options(-Wno-shadow -Wno-missing-exception-spec)
    endif()

    set(sanitized $<NOT:$<BOOL:$<TARGET_PROPERTY:TIDEMARK_NEVER_SANITIZE>>>)
    add_compile_options("$<${sanitized}:${compile}>")
    add_link_options("$<${sanitized}:${link}>")
endblock()
