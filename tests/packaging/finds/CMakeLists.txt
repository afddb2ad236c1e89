# An app of somebody else's, built against an installed Tidemark.
cmake_minimum_required(VERSION 3.16)
project(OutsideApp CXX)

find_package(Tidemark 0.1 REQUIRED)
add_executable(app ${APP_SOURCES}/every_macro.cpp)
target_link_libraries(app PRIVATE Tidemark::client)
