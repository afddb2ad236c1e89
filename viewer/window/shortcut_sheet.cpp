// The dialog that lists the keyboard shortcuts.
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/dialogs.hpp"

namespace tidemark::viewer {
namespace {

struct Shortcut {
    const char* effect;
    QStringList keys;
};

void addGroup(QBoxLayout& parent, const QString& title, std::initializer_list<Shortcut> shortcuts) {
    parent.addSpacing(8);
    parent.addWidget(new Label(title, Type::Strong));
    for (const Shortcut& shortcut : shortcuts) {
        QBoxLayout* line = row(nullptr, {}, 4);
        line->addWidget(new Label(shortcut.effect, Type::Small, Tone::Muted));
        line->addStretch();
        line->addSpacing(12);
        for (const QString& key : shortcut.keys) {
            auto* cap = new Label(key, Type::Caption);
            cap->setObjectName("key");
            cap->setIndent(0);
            line->addWidget(cap);
        }
        parent.addLayout(line);
    }
}

void addTimelineKeys(QBoxLayout& parent) {
    addGroup(parent, "Move",
             {{"Zoom in, out", {"W", "S", "Wheel"}},
              {"Pan", {"A", "D", "Right-drag"}},
              {"Zoom to a range", {"Middle-drag"}},
              {"Centre the selection, then fit it", {"F"}},
              {"Show the whole capture", {"0"}},
              {"Scroll the tracks", {"PgUp", "PgDn"}},
              {"Pause, resume", {"P"}}});
    addGroup(parent, "Select a time",
             {{"An instant", {"Click", "←", "→"}},
              {"A range", {"Drag", "Shift+←", "Shift+→"}},
              {"Previous, next event", {"↑", "↓"}},
              {"The peak, then each pool's", {"K"}},
              {"Deselect", {"Esc"}}});
}

void addListKeys(QBoxLayout& parent) {
    addGroup(parent, "Tabs",
             {{"Go to a tab", {"1 to 9"}},
              {"What to list, group by", {"T", "G"}},
              {"List, tree, flame, histograms", {"V"}},
              {"Previous, next row or block", {",", "."}},
              {"Walk a tree or a chart", {"Arrows"}},
              {"Zoom the flame, back", {"Enter", "Backspace"}},
              {"Filter", {"/", "Ctrl+F"}},
              {"Filter by pool, thread, size", {"/", "then ↓"}}});
    addGroup(parent, "Window",
             {{"Next pane", {"F6"}},
              {"Enlarge the tabs", {"E"}},
              {"Show or hide the details", {"Q"}},
              {"Menu, timeline's menu", {"F10", "Shift+F10"}},
              {"This sheet", {"?"}}});
}

void addFileKeys(QBoxLayout& parent) {
    addGroup(parent, "Capture",
             {{"Open", {"Ctrl+O"}},
              {"Add one to compare", {"Ctrl+Shift+O"}},
              {"Save", {"Ctrl+S"}},
              {"Scan a running app for leaks", {"Ctrl+L"}},
              {"Reconnect", {"Ctrl+R"}},
              {"Back to the start page", {"Ctrl+W"}},
              {"Quit", {"Ctrl+Q"}}});
    addGroup(parent, "Take along",
             {{"Copy the row", {"Ctrl+C"}},
              {"Copy the table", {"Ctrl+Shift+A"}},
              {"Copy the details", {"Ctrl+Shift+C"}},
              {"Save a picture", {"Ctrl+Shift+S"}},
              {"Open in the editor", {"Ctrl+E"}}});
}

}  // namespace

void showShortcutSheet(QWidget* parent) {
    auto* sheet = new QWidget;
    QBoxLayout* columns = row(sheet, {}, 32);
    for (const auto fill : {addTimelineKeys, addListKeys, addFileKeys}) {
        QBoxLayout* one = column(nullptr, {}, 5);
        fill(*one);
        one->addStretch();
        columns->addLayout(one);
    }
    auto* prompt = new Prompt(parent, "Shortcuts", {});
    prompt->addContent(sheet);
    prompt->addDefaultButton("Close");
    prompt->open();
}

}  // namespace tidemark::viewer
