# Unoptimised, the preloaded library would need the C++ runtime, for checks that never fail.
if(PROJECT_IS_TOP_LEVEL AND CMAKE_BUILD_TYPE STREQUAL Debug)
    add_compile_options(-O2)
endif()

add_library(tidemark_client_headers INTERFACE)
tidemark_expose_headers(tidemark_client_headers INTERFACE client)

# Users' text as UTF-8 and as CSV. The commands and the viewer use it too.
tidemark_add_layer(tidemark_text client/text tidemark_protocol)

add_subdirectory(stacks)
add_subdirectory(python)

add_library(tidemark_rings STATIC
    rings/region.cpp
    rings/ring_writer.cpp
    system/clock.cpp
    system/cpus.cpp
    system/futex.cpp
    system/pages.cpp
    system/seccomp_filter.cpp)
target_link_libraries(tidemark_rings PUBLIC tidemark_client_headers)

# Where a file may be written. The commands and the viewer use it too.
add_library(tidemark_destination STATIC files/destination.cpp files/file_kind.cpp)
target_link_libraries(tidemark_destination PUBLIC tidemark_client_headers)
target_compile_options(tidemark_destination PRIVATE -fno-exceptions)

# What runs on the app's own threads.
add_library(tidemark_recorder OBJECT
    recorder/api.cpp
    recorder/backend_api.cpp
    recorder/connection.cpp
    recorder/current_thread.cpp
    recorder/memory_locks.cpp
    recorder/page_looks.cpp
    recorder/pool_declarations.cpp
    recorder/query_api.cpp
    recorder/requester.cpp
    recorder/restrictions.cpp
    recorder/running_fiber.cpp
    recorder/stack_sender.cpp
    recorder/text_file.cpp
    recorder/thread_recorder.cpp)
# It uses the protocol's constants, and none of its code.
target_include_directories(tidemark_recorder PRIVATE
    include $<TARGET_PROPERTY:tidemark_protocol,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tidemark_recorder PRIVATE TIDEMARK_ENABLE XXH_INLINE_ALL)
target_link_libraries(tidemark_recorder PUBLIC tidemark_python tidemark_rings tidemark_stacks)
target_link_libraries(tidemark_recorder PUBLIC tidemark_destination)
# Other models may call malloc. GCC forgets a declaration's attribute at the definition.
target_compile_options(tidemark_recorder PRIVATE -ftls-model=initial-exec)
foreach(target tidemark_rings tidemark_recorder)
    target_compile_options(${target} PRIVATE -fno-exceptions -fasynchronous-unwind-tables)
endforeach()

# From events to a stream. The importers use it too, so it links nothing that touches a process: of
# the client's other headers, it may include only those that describe records.
tidemark_add_layer(tidemark_stream client/stream tidemark_protocol tidemark_client_headers)

# From the rings to the stream.
add_library(tidemark_pipeline STATIC
    answers/answers.cpp
    answers/app_rights.cpp
    answers/figures.cpp
    answers/summary.cpp
    collector/collector.cpp
    collector/device_reports.cpp
    collector/failure.cpp
    collector/fibers.cpp
    collector/gpu_reader.cpp
    collector/hindrances.cpp
    collector/mappings.cpp
    collector/page_map.cpp
    collector/page_set.cpp
    collector/page_watcher.cpp
    collector/plain_run.cpp
    collector/procfs.cpp
    collector/record_reader.cpp
    collector/shared_memory.cpp
    collector/sized_pools.cpp
    collector/timeline_reader.cpp
    files/growing_capture.cpp
    outputs/file_sink.cpp)
target_include_directories(tidemark_pipeline PRIVATE include)
target_link_libraries(tidemark_pipeline PUBLIC
    tidemark_destination tidemark_rings tidemark_stream tidemark_text)
# Joining pairs of fields into vectors makes loads wait for the narrower stores before them.
set_source_files_properties(collector/plain_run.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

# With the outputs that a host hands it.
add_library(tidemark_collector STATIC
    outputs/advert_file.cpp
    outputs/history.cpp
    outputs/outputs.cpp
    outputs/settings.cpp
    outputs/viewer_server.cpp)
target_include_directories(tidemark_collector PRIVATE include)
target_compile_definitions(tidemark_collector PRIVATE ASIO_DISABLE_STD_ALIGNED_ALLOC)
target_link_libraries(tidemark_collector PUBLIC tidemark_pipeline Threads::Threads)

# Shared, so that all of an app's binaries record into one capture.
add_library(tidemark_client SHARED
    linked/app_recording.cpp
    linked/collector_process.cpp
    linked/host.cpp
    linked/launch.cpp
    linked/messages.cpp
    linked/redirect.cpp)
add_library(Tidemark::client ALIAS tidemark_client)
set_target_properties(tidemark_client PROPERTIES
    OUTPUT_NAME tidemark
    EXPORT_NAME client
    VERSION ${PROJECT_VERSION}
    SOVERSION 0
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(tidemark_client PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(tidemark_client INTERFACE TIDEMARK_ENABLE)
target_link_libraries(tidemark_client PRIVATE tidemark_recorder tidemark_collector)
target_link_options(tidemark_client PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:-z,defs,-z,nodelete,-z,now,--gc-sections)
# The library is also the collector's program, so it has a program's start-up code.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=Scrt1.o
    OUTPUT_VARIABLE start_up_code OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
target_link_options(tidemark_client PRIVATE ${start_up_code} LINKER:--entry=_start)
# Its children run on the app's stack and never return, which would leave a sanitizer's marks there.
set_source_files_properties(linked/launch.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
# With a C++ runtime and a malloc of its own, the library neither clashes with the app's nor calls
# its operator new. Sanitizers must see every allocation, so they get the shared ones.
if(NOT TIDEMARK_SANITIZE)
    target_sources(tidemark_client PRIVATE system/own_malloc.cpp)
    target_link_options(tidemark_client PRIVATE -static-libstdc++
        LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)
endif()

foreach(target tidemark_recorder tidemark_pipeline tidemark_client)
    target_compile_definitions(${target} PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}")
endforeach()

# Stands in for Tracy::TracyClient, which defines TRACY_ENABLE too: programs guard their hooks with it.
add_library(tidemark_tracy INTERFACE)
add_library(Tidemark::tracy ALIAS tidemark_tracy)
set_target_properties(tidemark_tracy PROPERTIES EXPORT_NAME tracy)
target_include_directories(tidemark_tracy INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include/tidemark-tracy>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tidemark-tracy>)
target_compile_definitions(tidemark_tracy INTERFACE TRACY_ENABLE)
target_link_libraries(tidemark_tracy INTERFACE tidemark_client)

if(TIDEMARK_PRELOAD_BUILD)
    # The preloaded library replaces malloc, as a sanitizer does, so it cannot be built with one.
    set(library ${CMAKE_INSTALL_LIBDIR}/tidemark/libtidemark-preload.so)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/tidemark)
    file(CREATE_LINK ${TIDEMARK_PRELOAD_BUILD}/${library} ${PROJECT_BINARY_DIR}/${library} SYMBOLIC)
elseif(TIDEMARK_BUILD_TOOLS)
    add_subdirectory(preload)
endif()

add_subdirectory(injected)
add_subdirectory(cuda)
add_subdirectory(nvtx)
