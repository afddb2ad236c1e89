# An app of somebody else's that fetches Tidemark. It is in C, with flags that the client cannot use.
cmake_minimum_required(VERSION 3.25)
project(OutsideApp C)

enable_testing()
add_compile_options(-Wall -Wconversion -Werror -fno-exceptions -ffast-math -fsanitize=undefined)
add_link_options(-fsanitize=undefined)

include(FetchContent)
FetchContent_Declare(Tidemark GIT_REPOSITORY ${TIDEMARK_URL} GIT_TAG main)
FetchContent_MakeAvailable(Tidemark)

add_executable(app ${APP_SOURCES}/every_macro.c)
target_compile_options(app PRIVATE -g)
target_link_libraries(app PRIVATE Tidemark::client)
install(TARGETS app)
