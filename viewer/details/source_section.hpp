// The lines around one frame.
#pragma once

#include "viewer/details/editor.hpp"
#include "viewer/details/section.hpp"
#include "viewer/state/query_runner.hpp"

namespace tidemark::viewer {

class CodeView;

class SourceSection : public Section {
public:
    explicit SourceSection(Document& document);

    // A file written after `startUnixNs` is marked as edited since.
    void setFrame(const server::SourceFrame& frame, std::int64_t startUnixNs);
    // Opens the line that is shown in the user's editor.
    void edit();
    const CodeView& code() const { return *code_; }

private:
    CodeView* code_;
    QWidget* edit_;
    std::optional<SourcePlace> place_;  // while its lines are shown
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
