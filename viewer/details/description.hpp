// What the details pane says of each kind of thing.
#pragma once

#include <QString>

#include "viewer/state/selection.hpp"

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

struct Description {
    QString kind;
    QString title;
    std::vector<Fact> facts;
    std::vector<NamedStack> stacks;
    QString note;
};

Description describeCapture(const server::Capture& capture);
Description describeGroup(const server::Capture& capture, const PickedGroup& picked);
Description describeBlock(const server::Capture& capture, const server::Block& block);
Description describeAnomaly(const server::Capture& capture, const server::AnomalyGroup& anomaly);
Description describeZone(const server::ZoneSummary& zone);

// Why a stack may be missing, and what to do about it.
QString explainMissingStack(const server::Overview& overview);
// With whole stacks, for the clipboard.
QString toPlainText(const server::Capture& capture, const Description& description);

}  // namespace tidemark::viewer
