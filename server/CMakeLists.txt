# The layers of the reading side, lowest first. Each sees only those above it in this file.
# docs/internals/architecture.md gives the job of each.
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(zydis 4 REQUIRED)
foreach(library libdw libelf sqlite3 zlib)
    pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()
tidemark_leave_pointers_to_asan()

tidemark_add_layer(tidemark_base server/base tidemark_text fmt::fmt Threads::Threads)
target_link_libraries(tidemark_base PRIVATE tidemark_destination)

tidemark_add_layer(tidemark_model server/model tidemark_base)

tidemark_add_layer(tidemark_index server/index tidemark_model)
# A stored index is only good for the code that made it, and nobody has to remember to say so.
file(GLOB_RECURSE index_makers CONFIGURE_DEPENDS ../protocol/*pp
    base/*pp model/*pp index/*pp source/session/*pp source/symbols/*pp query/*pp analysis/*pp)
add_custom_command(OUTPUT index_version.cpp
    COMMAND ${CMAKE_COMMAND} "-DSOURCES=${index_makers}" -DOUTPUT=index_version.cpp
            -P ${PROJECT_SOURCE_DIR}/cmake/IndexVersion.cmake
    DEPENDS ${index_makers}
    VERBATIM)
target_sources(tidemark_index PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/index_version.cpp)

# Most of the work for each event is done in the layers so far.
tidemark_sanitize_unoptimised()

tidemark_add_layer(tidemark_source server/source tidemark_index)
target_link_libraries(tidemark_source PRIVATE tidemark_stream
    simdjson::simdjson PkgConfig::libdw PkgConfig::libelf PkgConfig::sqlite3 PkgConfig::zlib)
# As in the collector. The linker keeps one copy of each of Asio's functions, so if the two differed,
# memory from operator new could be given to free.
set_source_files_properties(source/session/tcp_link.cpp PROPERTIES
    COMPILE_DEFINITIONS ASIO_DISABLE_STD_ALIGNED_ALLOC)

tidemark_add_layer(tidemark_query server/query tidemark_source)

tidemark_add_layer(tidemark_analysis server/analysis tidemark_query)

tidemark_add_layer(tidemark_output server/output tidemark_analysis)
target_link_libraries(tidemark_output PRIVATE PkgConfig::sqlite3 PkgConfig::zlib)
target_compile_definitions(tidemark_output PRIVATE ZLIB_CONST)

tidemark_add_layer(tidemark_host server/host tidemark_output tidemark_collector)
target_link_libraries(tidemark_host PRIVATE PkgConfig::libdw Zydis::Zydis)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(tidemark_host PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}"
    TIDEMARK_PRELOAD_FROM_BINDIR="${libdir_from_bindir}/tidemark/libtidemark-preload.so")
if(TARGET tidemark_preload)
    add_dependencies(tidemark_host tidemark_preload)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(tidemark_cli ${cli_sources})
tidemark_expose_headers(tidemark_cli PRIVATE server/cli)
set_target_properties(tidemark_cli PROPERTIES OUTPUT_NAME tidemark)
target_link_libraries(tidemark_cli PRIVATE tidemark_host CLI11::CLI11)
# Parsing a command line needs no speed, and optimising CLI11 takes long.
set_source_files_properties(cli/main.cpp PROPERTIES
    COMPILE_OPTIONS -O0
    COMPILE_DEFINITIONS TIDEMARK_VERSION="${PROJECT_VERSION}")
