# All that is installed. No destination is absolute, so the prefix can be moved afterwards.
# Each component becomes a Debian package of its name.
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tidemark)
set(data ${CMAKE_INSTALL_DATADIR})
set(parts ${CMAKE_INSTALL_LIBDIR}/tidemark)

function(install_licence component)
    install(FILES ${PROJECT_SOURCE_DIR}/LICENSE
        DESTINATION ${data}/doc/${component} RENAME copyright COMPONENT ${component})
    # These are compiled in, and ask for their notices to go with binaries.
    foreach(library libcli11 libxxhash libzstd)
        install(FILES /usr/share/doc/${library}-dev/copyright OPTIONAL
            DESTINATION ${data}/doc/${component} RENAME copyright.${library} COMPONENT ${component})
    endforeach()
endfunction()

# Installs a program, with man pages and shell completion that are made from its --help.
function(install_program target)
    get_target_property(name ${target} OUTPUT_NAME)
    set(pages ${CMAKE_CURRENT_BINARY_DIR}/${name})
    set(scripts __main__.py help_text.py man.py shells.py)
    list(TRANSFORM scripts PREPEND help_pages/)
    add_custom_command(OUTPUT ${pages}/man/man1/${name}.1.gz
        COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/help_pages
                $<TARGET_FILE:${target}> ${pages}
        DEPENDS ${target} ${scripts}
        VERBATIM)
    add_custom_target(${target}_pages ALL DEPENDS ${pages}/man/man1/${name}.1.gz)
    install(TARGETS ${target} COMPONENT ${name})
    install(DIRECTORY ${pages}/man/ TYPE MAN COMPONENT ${name})
    install(DIRECTORY ${pages}/bash-completion TYPE DATA COMPONENT ${name})
    # Debian's zsh looks in the first under /usr, and in the second under /usr/local.
    foreach(folder vendor-completions site-functions)
        install(DIRECTORY ${pages}/zsh/ DESTINATION ${data}/zsh/${folder} COMPONENT ${name})
    endforeach()
endfunction()

# The client, for find_package and pkg-config.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Tidemark)
install(TARGETS tidemark_client tidemark_tracy EXPORT Tidemark)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/include/ TYPE INCLUDE)
install(EXPORT Tidemark NAMESPACE Tidemark:: FILE TidemarkConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(TidemarkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TidemarkConfigVersion.cmake DESTINATION ${package_dir})
file(RELATIVE_PATH includedir_from_libdir
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(tidemark.pc.in tidemark.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tidemark.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install_licence(tidemark)
if(TARGET tidemark_cuda)
    install(TARGETS tidemark_cuda tidemark_nvtx DESTINATION ${parts})
endif()

if(NOT TIDEMARK_BUILD_TOOLS)
    return()
endif()
find_package(Python3 REQUIRED)

install_program(tidemark_cli)
install(TARGETS tidemark_preload DESTINATION ${parts})
install(DIRECTORY ../python/tidemark ../python/under_run
    DESTINATION ${parts}/python PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../docs/ DESTINATION ${data}/doc/tidemark/manual)
# What the manual shows and links to, such as the headers that specify the format.
file(GLOB manual_pages CONFIGURE_DEPENDS ../docs/*/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual_pages})
foreach(page IN LISTS manual_pages)
    file(READ ${page} text)
    string(REGEX MATCHALL "\\(\\.\\./\\.\\./[^)#]+" links "${text}")
    foreach(link IN LISTS links)
        string(SUBSTRING ${link} 7 -1 linked)
        cmake_path(GET linked PARENT_PATH folder)
        install(FILES ../${linked} DESTINATION ${data}/doc/tidemark/${folder})
    endforeach()
endforeach()

if(TIDEMARK_BUILD_VIEWER)
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tidemark-viewer)
    install_program(tidemark_viewer)
    install(FILES ../assets/tidemark-viewer.desktop DESTINATION ${data}/applications)
    install(FILES ../assets/tidemark.svg DESTINATION ${data}/icons/hicolor/scalable/apps)
    install(FILES ../assets/tidemark.xml DESTINATION ${data}/mime/packages)
    install_licence(tidemark-viewer)
endif()

if(PROJECT_IS_TOP_LEVEL)
    include(Debian.cmake)
endif()
