add_library(tidemark_findings STATIC
    block_budget.cpp
    findings.cpp
    fragmentation.cpp
    growth.cpp
    growth_judge.cpp
    misuse.cpp
    out_of_memory.cpp
    readings.cpp
    savings.cpp
    site_groups.cpp
    site_history.cpp
    slack.cpp
    temporaries.cpp
    trend.cpp
    use_tracker.cpp
    what_if_curve.cpp
    wording.cpp
    work_clock.cpp)
target_link_libraries(tidemark_findings PUBLIC tidemark_query PRIVATE tidemark_leaks tidemark_text)
