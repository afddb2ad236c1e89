find_package(nlohmann_json REQUIRED)

add_executable(tidemark-runtime-user apps/runtime_user.cpp)
target_link_libraries(tidemark-runtime-user PRIVATE Threads::Threads)
foreach(app tidemark-stepper tidemark-stepper-edited)
    add_executable(${app} apps/stepper.cpp)
    target_compile_options(${app} PRIVATE -g)
    target_link_libraries(${app} PRIVATE Tidemark::client)
endforeach()
target_compile_definitions(tidemark-stepper-edited PRIVATE EDITED)

tidemark_add_test(end_to_end_test
    SOURCES answers_test.cpp building_test.cpp captures_test.cpp remote_test.cpp
            run_job_test.cpp run_service_test.cpp run_test.cpp
    LIBRARIES tidemark_scenarios tidemark_output tidemark_server_fixtures
              nlohmann_json::nlohmann_json)
target_compile_definitions(end_to_end_test PRIVATE
    TIDEMARK_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    TIDEMARK_BINARY_DIR="${PROJECT_BINARY_DIR}"
    TIDEMARK_COMMAND="$<TARGET_FILE:tidemark_cli>"
    TIDEMARK_PLAIN="$<TARGET_FILE:tidemark-plain>"
    TIDEMARK_PLAIN_NEW="$<TARGET_FILE:tidemark-plain-new>"
    TIDEMARK_PLAIN_PLUGIN="$<TARGET_FILE:tidemark-plain-plugin>"
    TIDEMARK_RUNTIME_USER="$<TARGET_FILE:tidemark-runtime-user>"
    TIDEMARK_STEPPER="$<TARGET_FILE:tidemark-stepper>"
    TIDEMARK_STEPPER_EDITED="$<TARGET_FILE:tidemark-stepper-edited>"
    TIDEMARK_DEMO="$<TARGET_FILE:tidemark-demo>"
    TIDEMARK_HELLO="$<TARGET_FILE:tidemark-hello>")
add_dependencies(end_to_end_test tidemark_cli tidemark-demo tidemark-hello
    tidemark-runtime-user tidemark-stepper tidemark-stepper-edited
    tidemark-plain tidemark-plain-new tidemark-plain-plugin)

add_executable(tidemark-hindered apps/hindered.c)
target_compile_options(tidemark-hindered PRIVATE -fno-builtin)
add_executable(tidemark-jumping-macros apps/jumping_macros.cpp)
target_link_libraries(tidemark-jumping-macros PRIVATE Tidemark::client)
target_sources(end_to_end_test PRIVATE run_limits_test.cpp)
target_compile_definitions(end_to_end_test PRIVATE
    TIDEMARK_HINDERED="$<TARGET_FILE:tidemark-hindered>"
    TIDEMARK_JUMPING_MACROS="$<TARGET_FILE:tidemark-jumping-macros>")
add_dependencies(end_to_end_test tidemark-hindered tidemark-jumping-macros)

foreach(app tidemark-confined tidemark-confined-linked)
    add_executable(${app} apps/confined.c)
    target_compile_options(${app} PRIVATE -fno-builtin)
    target_include_directories(${app} PRIVATE ${PROJECT_SOURCE_DIR}/client/include)
    add_dependencies(end_to_end_test ${app})
endforeach()
target_link_libraries(tidemark-confined-linked PRIVATE Tidemark::client)
target_sources(end_to_end_test PRIVATE confined_test.cpp)
target_compile_definitions(end_to_end_test PRIVATE
    TIDEMARK_CONFINED="$<TARGET_FILE:tidemark-confined>"
    TIDEMARK_CONFINED_LINKED="$<TARGET_FILE:tidemark-confined-linked>")

foreach(app tidemark-deep-stacks tidemark-deep-stacks-linked)
    add_executable(${app} apps/deep_stacks.c)
    target_compile_options(${app} PRIVATE -fno-builtin -fno-optimize-sibling-calls)
    target_include_directories(${app} PRIVATE ${PROJECT_SOURCE_DIR}/client/include)
    add_dependencies(end_to_end_test ${app})
endforeach()
target_link_libraries(tidemark-deep-stacks-linked PRIVATE Tidemark::client)
target_sources(end_to_end_test PRIVATE deep_stacks_test.cpp)
target_compile_definitions(end_to_end_test PRIVATE
    TIDEMARK_DEEP_STACKS="$<TARGET_FILE:tidemark-deep-stacks>"
    TIDEMARK_DEEP_STACKS_LINKED="$<TARGET_FILE:tidemark-deep-stacks-linked>")

add_library(tidemark-bare-driver SHARED apps/bare_driver.c)
set_target_properties(tidemark-bare-driver PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bare_driver")
target_compile_options(tidemark-bare-driver PRIVATE
    -fno-builtin -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-optimize-sibling-calls)
target_link_options(tidemark-bare-driver PRIVATE -s)
target_link_libraries(tidemark-bare-driver PRIVATE Tidemark::client Threads::Threads)
add_executable(tidemark-driver-user apps/driver_user.c)
target_compile_options(tidemark-driver-user PRIVATE -g -fno-builtin)
target_link_libraries(tidemark-driver-user PRIVATE tidemark-bare-driver Tidemark::client)
target_sources(end_to_end_test PRIVATE run_pools_test.cpp)
target_compile_definitions(end_to_end_test PRIVATE
    TIDEMARK_DRIVER_USER="$<TARGET_FILE:tidemark-driver-user>")
add_dependencies(end_to_end_test tidemark-driver-user)

target_sources(end_to_end_test PRIVATE oom_test.cpp)
target_link_libraries(end_to_end_test PRIVATE tidemark_host)

add_executable(tidemark-mapper apps/mapper.cpp)
target_compile_options(tidemark-mapper PRIVATE -g)
target_link_libraries(tidemark-mapper PRIVATE Tidemark::client tidemark_client_headers)
target_sources(end_to_end_test PRIVATE run_mappings_test.cpp)
target_compile_definitions(end_to_end_test PRIVATE TIDEMARK_MAPPER="$<TARGET_FILE:tidemark-mapper>")
add_dependencies(end_to_end_test tidemark-mapper)

add_executable(tidemark-kin apps/kin.c)
target_compile_options(tidemark-kin PRIVATE -g -fno-builtin)
target_sources(end_to_end_test PRIVATE run_background_test.cpp run_tree_test.cpp)
target_compile_definitions(end_to_end_test PRIVATE TIDEMARK_KIN="$<TARGET_FILE:tidemark-kin>")
add_dependencies(end_to_end_test tidemark-kin)

# Never built here: this only shows the files to the linter.
add_library(tidemark_outside_app OBJECT EXCLUDE_FROM_ALL
    outside_app/calls_back_at_exit.c outside_app/every_macro.cpp outside_app/frees_in_callback.c)
target_link_libraries(tidemark_outside_app PRIVATE Tidemark::client)
