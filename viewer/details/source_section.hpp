#pragma once

#include "viewer/details/section.hpp"
#include "viewer/state/query_runner.hpp"

namespace tidemark::viewer {

class CodeView;

// The lines around one frame.
class SourceSection : public Section {
public:
    explicit SourceSection(Document& document);

    void setFrame(const server::SourceFrame& frame);
    const CodeView& code() const { return *code_; }

private:
    CodeView* code_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
