// The part of the details pane that lists a call stack's frames, and lets the user choose one.
#pragma once

#include <functional>

#include "viewer/details/description.hpp"
#include "viewer/details/section.hpp"

namespace tidemark::viewer {

class RowTable;

// A stack's frames, innermost first, with recursion folded, and its mark if it is not whole. One of
// them is chosen.
class StackSection : public Section {
public:
    StackSection();

    std::function<void(const server::SourceFrame&)> onChosen;

    // Keeps the chosen frame if the frames are the same as before; returns whether they changed.
    bool setStack(const server::Capture& capture, const NamedStack& named);
    RowTable& table() const { return *table_; }
    // Null if there is no stack.
    const server::SourceFrame* chosen() const;

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void showChosen();

    RowTable* table_;
    std::optional<std::vector<server::SourceFrame>> frames_;
    std::size_t chosen_ = 0;
};

}  // namespace tidemark::viewer
