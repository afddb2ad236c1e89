add_subdirectory(store)
add_subdirectory(symbols)
add_subdirectory(session)
add_subdirectory(report)
