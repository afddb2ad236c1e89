add_library(tidemark_run STATIC
    environment.cpp
    exit_status.cpp
    missed_processes.cpp
    process_ending.cpp
    process_recording.cpp
    process_scans.cpp
    program.cpp
    ranks.cpp
    scan_control.cpp
    signal_relay.cpp
    supervisor.cpp
    system_gauges.cpp)
target_link_libraries(tidemark_run PUBLIC tidemark_record PRIVATE tidemark_scan)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(tidemark_run PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}"
    TIDEMARK_PRELOAD_FROM_BINDIR="${libdir_from_bindir}/tidemark/libtidemark-preload.so")
add_dependencies(tidemark_run tidemark_preload)
