# Installs the client for find_package(Tidemark) and pkg-config. The prefix can be moved afterwards.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Tidemark)
install(TARGETS tidemark_client EXPORT Tidemark)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/include/ TYPE INCLUDE)
install(EXPORT Tidemark NAMESPACE Tidemark:: FILE TidemarkConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(TidemarkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TidemarkConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH includedir_from_libdir
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${PROJECT_SOURCE_DIR}/cmake/tidemark.pc.in tidemark.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tidemark.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
