// What the details pane says of each kind of thing.
#pragma once

#include <QString>
#include <variant>

#include "server/query/devices.hpp"
#include "server/query/shared_frames.hpp"
#include "viewer/state/relations.hpp"

namespace tidemark::viewer {

struct Fact {
    QString name;
    QString value;
    bool wide = false;  // takes a line of its own

    bool operator==(const Fact&) const = default;
};

struct NamedStack {
    QString heading;
    server::StackIndex stack = 0;
};

// A row of something that belongs to the described thing.
struct Link {
    // What a click picks, or asks about.
    using Target = std::variant<std::monostate, server::Block, server::GpuWorkInfo, PickedGroup,
                                server::BlockSet>;

    QString text;
    QString note;
    QString figure;
    std::optional<double> share;
    Target target;
};

struct LinkList {
    QString heading;  // empty if there is no list
    QString aside;
    QString placeholder;
    std::vector<Link> links;
};

struct Description {
    QString kind;
    QString title;
    QString lead;  // a paragraph above the facts
    std::vector<Fact> facts;
    std::vector<NamedStack> stacks;
    QString note;
    LinkList related;
    LinkList path;   // from a root to its holder
    LinkList parts;  // of resident memory
};

// What the pointer scans say of a block or a group.
struct ScanFacts {
    std::vector<Fact> facts;
    LinkList path;
};

Description describeCapture(const server::Capture& capture);
Description describeGroup(const server::Capture& capture, const PickedGroup& picked);
Description describeAbsent(const AbsentGroup& absent);
Description describeBlock(const server::Capture& capture, const server::Block& block);
Description describeAnomaly(const server::Capture& capture, const server::AnomalyGroup& anomaly);
Description describeZone(const server::Overview& overview, const server::ZoneSummary& zone);
Description describeFinding(const server::Capture& capture, const server::Finding& finding,
                            const Relations& relations);

Description describeGpuWork(const server::Capture& capture, const server::GpuWorkInfo& work,
                            const Relations& relations);
Description describeKernel(const server::KernelSummary& kernel);
Description describeFailure(const server::Capture& capture, const server::Failure& failure);
Description describeDevice(const server::DeviceBreakdown& breakdown);
// To the description of their block.
void addUses(Description& description, const server::Capture& capture,
             const server::BlockUses& uses);

// These two go through whole scans, so they run off the UI thread.
ScanFacts findScanFacts(const server::Capture& capture, const server::Block& block);
ScanFacts findScanFacts(const server::Capture& capture, const PickedGroup& picked);
void addScanFacts(Description& description, const ScanFacts& found);

// Parts of descriptions.
// Its heading says if the row has other stacks too.
NamedStack leadingStackOf(const server::RowStacks& row, bool isLargest);
QString textOrDash(const std::string& text);
std::vector<Fact> factsOf(const protocol::ZoneTotals& totals, server::Time mean, bool estimate);
Link linkTo(const server::Capture& capture, const server::Block& block);
LinkList listDevices(const server::Overview& overview);

// Why a stack may be missing, and what to do about it.
QString explainMissingStack(const server::Overview& overview);
// With whole stacks, for the clipboard.
QString toPlainText(const server::Capture& capture, const Description& description);

}  // namespace tidemark::viewer
