# `cpack` makes two Debian packages, so that a server need not have Qt.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Tidemark authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Live memory profiler for CPU and GPU programs")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_TIDEMARK_PACKAGE_NAME tidemark)
set(CPACK_DEBIAN_TIDEMARK_PACKAGE_SUGGESTS tidemark-viewer)
file(GLOB CPACK_DEBIAN_TIDEMARK_PACKAGE_CONTROL_EXTRA control/*)
set(CPACK_DEBIAN_TIDEMARK_DESCRIPTION
    "Shows what holds a program's peak and what leaks, with the source line.
This package has the tidemark command, and the client library with its
headers. It needs no display.")

set(CPACK_DEBIAN_TIDEMARK-VIEWER_PACKAGE_NAME tidemark-viewer)
# Qt loads these as plugins, where dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_TIDEMARK-VIEWER_PACKAGE_DEPENDS "libqt6svg6, qt6-qpa-plugins, fonts-dejavu-core")
set(CPACK_DEBIAN_TIDEMARK-VIEWER_PACKAGE_RECOMMENDS "tidemark, fonts-inter")
set(CPACK_DEBIAN_TIDEMARK-VIEWER_DESCRIPTION
    "Shows what holds a program's peak and what leaks, with the source line.
This package has the graphical viewer, for running apps and saved captures.")

include(CPack)
