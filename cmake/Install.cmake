# Installs the client for find_package(Tidemark) and pkg-config. The prefix can be moved afterwards.
include(CMakePackageConfigHelpers)

# Stands in for Tracy::TracyClient, which defines TRACY_ENABLE too: programs guard their hooks with it.
add_library(tidemark_tracy INTERFACE)
add_library(Tidemark::tracy ALIAS tidemark_tracy)
set_target_properties(tidemark_tracy PROPERTIES EXPORT_NAME tracy)
target_include_directories(tidemark_tracy INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include/tidemark-tracy>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tidemark-tracy>)
target_compile_definitions(tidemark_tracy INTERFACE TRACY_ENABLE)
target_link_libraries(tidemark_tracy INTERFACE tidemark_client)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Tidemark)
install(TARGETS tidemark_client tidemark_tracy EXPORT Tidemark)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/include/ TYPE INCLUDE)
install(EXPORT Tidemark NAMESPACE Tidemark:: FILE TidemarkConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(TidemarkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TidemarkConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH includedir_from_libdir
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${PROJECT_SOURCE_DIR}/cmake/tidemark.pc.in tidemark.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tidemark.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
