# The same sources as several compilers and options describe them. They take none of the project's
# options, since a sanitizer would move their local variables off the stack.
set(samples "")
function(add_variables_sample name compiler)
    set(sources sample.cpp sample_hidden.cpp sample_c.c sample_c_hidden.c)
    list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
    add_custom_command(OUTPUT ${name}.so
        COMMAND ${compiler} ${ARGN} -shared -fPIC -Wl,--build-id -o ${name}.so ${sources} -lstdc++
        DEPENDS ${sources} sample.h sample_hidden.hpp)
    set(samples ${samples} ${name}.so PARENT_SCOPE)
endfunction()

find_program(TIDEMARK_TEST_GCC gcc REQUIRED)
add_variables_sample(plain ${TIDEMARK_TEST_GCC} -O0 -g)
add_variables_sample(optimised ${TIDEMARK_TEST_GCC} -O2 -g)
add_variables_sample(dwarf4 ${TIDEMARK_TEST_GCC} -O2 -gdwarf-4 -fdebug-types-section)
add_variables_sample(split ${TIDEMARK_TEST_GCC} -O2 -g -gsplit-dwarf)
add_variables_sample(link_time ${TIDEMARK_TEST_GCC} -O2 -g -flto)
add_variables_sample(no_types ${TIDEMARK_TEST_GCC} -O2 -g1)
find_program(TIDEMARK_TEST_CLANG clang)
if(TIDEMARK_TEST_CLANG)
    add_variables_sample(clang_plain ${TIDEMARK_TEST_CLANG} -O0 -gdwarf-4)
    add_variables_sample(clang_optimised ${TIDEMARK_TEST_CLANG} -O2 -gdwarf-5)
endif()
add_custom_target(tidemark_variables_samples DEPENDS ${samples})

tidemark_add_test(variables_test
    SOURCES plain_names_test.cpp variable_names_test.cpp
    LIBRARIES tidemark_host tidemark_sample_copy)
add_dependencies(variables_test tidemark_variables_samples)
target_compile_definitions(variables_test PRIVATE SAMPLE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
