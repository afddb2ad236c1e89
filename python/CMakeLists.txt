# The build folder mirrors the installation, so `tidemark run` finds the module the same way in both.
set(destination ${CMAKE_INSTALL_LIBDIR}/tidemark/python)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${destination})
foreach(folder tidemark under_run)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder}
        ${PROJECT_BINARY_DIR}/${destination}/${folder} SYMBOLIC)
endforeach()
