#pragma once

#include <algorithm>

#include "server/analysis/findings/findings.hpp"

namespace tidemark::server::test {

inline std::int64_t evidenceOf(const Finding& finding, const std::string& key) {
    const auto known = std::ranges::find(finding.evidence, key, &Evidence::key);
    return known != finding.evidence.end() ? known->value : -1;
}

// A line for each, such as "growth cache".
inline std::string kindsAndLabelsOf(const Findings& findings) {
    std::string text;
    for (const Finding& finding : findings.list)
        text += (text.empty() ? "" : "\n") + std::string(nameOf(finding.kind)) +
                (finding.label.empty() ? "" : " ") + finding.label;
    return text;
}

}  // namespace tidemark::server::test
