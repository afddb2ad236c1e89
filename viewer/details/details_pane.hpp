// Tells of the block under the pointer, else of what is picked, else of the device that was
// clicked, else of the whole capture.
#pragma once

#include <QWidget>
#include <array>

#include "viewer/details/description.hpp"
#include "viewer/state/query_runner.hpp"
#include "viewer/state/workspace.hpp"

namespace tidemark::viewer {

class BlockSection;
class FactGrid;
class Label;
class LinkSection;
class SourceSection;
class StackSection;

class DetailsPane : public QWidget {
public:
    explicit DetailsPane(Workspace& workspace);

    void copy();
    // Gives the keys to its first list. False if it shows none.
    bool takeFocus();

    const Description& description() const { return description_; }
    SourceSection& source() const { return *source_; }
    const BlockSection& blocks() const { return *blocks_; }
    const LinkSection& related() const { return *related_; }

private:
    QWidget* buildHead();
    std::optional<server::Block> shownBlock() const;
    Description describe() const;
    // The capture that the description's stacks belong to.
    const server::Capture& described() const;
    void showSource(const server::SourceFrame& frame);
    // The device whose memory the question is about.
    std::optional<std::int32_t> askedDevice() const;
    void queryBreakdown(Urgency urgency);
    // The shown block, or else the picked group: its id or its key.
    std::uint64_t subjectKey() const;
    void refresh(Urgency urgency);
    void present();

    Workspace& workspace_;
    Description description_;
    // All that is known of the shown block; a bar has only what its view needed.
    std::optional<server::Block> wholeBlock_;
    std::uint64_t scanFactsKey_ = 0;  // the subjectKey() that these are about
    ScanFacts scanFacts_;
    std::optional<server::DeviceBreakdown> breakdown_;
    Label* kind_ = nullptr;
    Label* title_ = nullptr;
    Label* lead_ = nullptr;
    Label* note_ = nullptr;
    FactGrid* facts_ = nullptr;
    QWidget* guide_;
    std::array<StackSection*, 2> stacks_;
    SourceSection* source_;
    LinkSection* path_;
    LinkSection* parts_;
    LinkSection* related_;
    BlockSection* blocks_;
    QueryRunner runner_;
    QueryRunner breakdownRunner_;
};

}  // namespace tidemark::viewer
