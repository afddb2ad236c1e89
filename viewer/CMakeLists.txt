# The layers of the viewer, lowest first. Each sees only those that it names, and what they see.
# docs/reference/viewer.md gives the job of each.
find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets)
tidemark_leave_pointers_to_asan()
tidemark_sanitize_unoptimised()

function(add_viewer_layer name)
    set(target tidemark_viewer_${name})
    tidemark_add_layer(${target} viewer/${name} ${ARGN})
    # Most of the time goes to Qt's headers. So all layers share one precompiled header, and the
    # sources of a layer are joined into a single unit.
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
    if(NOT name STREQUAL wording)
        target_precompile_headers(${target} REUSE_FROM tidemark_viewer_wording)
    endif()
endfunction()

add_viewer_layer(wording tidemark_analysis Qt6::Widgets)
target_precompile_headers(tidemark_viewer_wording PRIVATE
    <QAbstractItemView> <QBoxLayout> <QMenu> <QMouseEvent> <QPainter> <QPushButton>
    <filesystem> <functional> <map> <stop_token> <thread>)

add_viewer_layer(widgets tidemark_viewer_wording)
set(icon ${PROJECT_SOURCE_DIR}/assets/tidemark.svg)
set_source_files_properties(${icon} PROPERTIES QT_RESOURCE_ALIAS tidemark.svg)
qt_add_resources(tidemark_viewer_widgets tidemark_theme PREFIX /tidemark BASE widgets
    FILES widgets/viewer.qss ${icon})

add_viewer_layer(state tidemark_viewer_wording tidemark_output)
# No other layer declares signals.
set_target_properties(tidemark_viewer_state PROPERTIES AUTOMOC ON)

add_viewer_layer(timeline tidemark_viewer_state tidemark_viewer_widgets)
add_viewer_layer(details tidemark_viewer_state tidemark_viewer_widgets)
add_viewer_layer(tabs tidemark_viewer_state tidemark_viewer_widgets)
add_viewer_layer(window tidemark_viewer_timeline tidemark_viewer_details tidemark_viewer_tabs)

add_executable(tidemark_viewer main.cpp)
set_target_properties(tidemark_viewer PROPERTIES OUTPUT_NAME tidemark-viewer)
target_compile_definitions(tidemark_viewer PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}")
target_link_libraries(tidemark_viewer PRIVATE tidemark_viewer_window)
