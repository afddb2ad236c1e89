find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets)

add_library(tidemark_viewer_lib STATIC
    charts/flame_graph.cpp
    charts/histogram_view.cpp
    details/address_canvas.cpp
    details/address_layout.cpp
    details/address_map_view.cpp
    details/block_section.cpp
    details/capture_description.cpp
    details/code_view.cpp
    details/description.cpp
    details/details_pane.cpp
    details/editor.cpp
    details/fact_grid.cpp
    details/finding_description.cpp
    details/gpu_description.cpp
    details/link_section.cpp
    details/scan_description.cpp
    details/section.cpp
    details/source_file.cpp
    details/source_section.cpp
    details/stack_section.cpp
    launch/options.cpp
    launch/screenshot.cpp
    lists/anomaly_tab.cpp
    lists/branches.cpp
    lists/cells.cpp
    lists/changes.cpp
    lists/compare_tab.cpp
    lists/findings_tab.cpp
    lists/holder_rows.cpp
    lists/holder_tree_rows.cpp
    lists/holders_tab.cpp
    lists/list_panel.cpp
    lists/list_view.cpp
    lists/look_alikes.cpp
    lists/memory_answer.cpp
    lists/memory_tab.cpp
    lists/ranks_tab.cpp
    lists/scan_wording.cpp
    lists/subject.cpp
    lists/tab.cpp
    lists/timing_tabs.cpp
    lists/tree_view.cpp
    start/entry_button.cpp
    start/progress_page.cpp
    start/start_page.cpp
    state/document.cpp
    state/lens.cpp
    state/navigator.cpp
    state/peers.cpp
    state/query_runner.cpp
    state/relations.cpp
    state/selection.cpp
    state/settings.cpp
    theme/icons.cpp
    theme/style.cpp
    theme/theme.cpp
    timeline/band_stack.cpp
    timeline/byte_axis.cpp
    timeline/counter_track.cpp
    timeline/cursor_keys.cpp
    timeline/curve_painter.cpp
    timeline/gestures.cpp
    timeline/instant_track.cpp
    timeline/job_track.cpp
    timeline/lifetime_track.cpp
    timeline/memory_track.cpp
    timeline/memory_track_text.cpp
    timeline/minimap.cpp
    timeline/overlays.cpp
    timeline/references.cpp
    timeline/series_colors.cpp
    timeline/span_track.cpp
    timeline/time_scale.cpp
    timeline/timeline_view.cpp
    timeline/track.cpp
    timeline/track_list.cpp
    timeline/what_if_layer.cpp
    timeline/wording.cpp
    widgets/choices.cpp
    widgets/controls.cpp
    widgets/prompt.cpp
    widgets/row_model.cpp
    widgets/row_painters.cpp
    widgets/row_table.cpp
    widgets/rows.cpp
    widgets/text.cpp
    window/banners.cpp
    window/capture_page.cpp
    window/commands.cpp
    window/dialogs.cpp
    window/export_dialog.cpp
    window/filter_box.cpp
    window/header_bar.cpp
    window/main_menu.cpp
    window/main_window.cpp
    window/page_commands.cpp
    window/picture.cpp
    window/scan_command.cpp
    window/shortcut_sheet.cpp
    window/status_bar.cpp
    window/thread_picker.cpp
)
set_target_properties(tidemark_viewer_lib PROPERTIES AUTOMOC ON)
tidemark_expose_headers(tidemark_viewer_lib PUBLIC viewer)
target_precompile_headers(tidemark_viewer_lib PRIVATE
    <QAbstractItemView> <QBoxLayout> <QMenu> <QMouseEvent> <QPainter> <QPushButton>
    <filesystem> <functional> <map> <stop_token> <thread>)
target_link_libraries(tidemark_viewer_lib PUBLIC Qt6::Widgets tidemark_output)

set(icon ${PROJECT_SOURCE_DIR}/assets/tidemark.svg)
set_source_files_properties(${icon} PROPERTIES QT_RESOURCE_ALIAS tidemark.svg)
qt_add_resources(tidemark_viewer_lib tidemark_theme PREFIX /tidemark BASE theme
    FILES theme/viewer.qss ${icon})

add_executable(tidemark_viewer main.cpp)
set_target_properties(tidemark_viewer PROPERTIES OUTPUT_NAME tidemark-viewer)
target_compile_definitions(tidemark_viewer PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}")
target_link_libraries(tidemark_viewer PRIVATE tidemark_viewer_lib)
