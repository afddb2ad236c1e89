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
        line->addSpacing(24);
        for (const QString& key : shortcut.keys) {
            auto* cap = new Label(key, Type::Caption);
            cap->setObjectName("key");
            cap->setIndent(0);
            line->addWidget(cap);
        }
        parent.addLayout(line);
    }
}

}  // namespace

void showShortcutSheet(QWidget* parent) {
    QBoxLayout* left = column(nullptr, {}, 6);
    addGroup(*left, "Move",
             {{"Zoom in, out", {"W", "S", "Wheel"}},
              {"Pan", {"A", "D", "Right-drag", "Shift+drag"}},
              {"Zoom to a range", {"Middle-drag"}},
              {"Centre the selection, then fit it", {"F"}},
              {"Show the whole capture", {"0"}},
              {"Scroll the tracks", {"↑", "↓", "Wheel on names"}},
              {"Pause, resume", {"P"}}});
    addGroup(*left, "Capture",
             {{"Open", {"Ctrl+O"}},
              {"Add a capture to compare", {"Ctrl+Shift+O"}},
              {"Save", {"Ctrl+S"}},
              {"Reconnect", {"Ctrl+R"}},
              {"Back to the start page", {"Ctrl+W"}}});
    QBoxLayout* right = column(nullptr, {}, 6);
    addGroup(*right, "Select",
             {{"What a range left alive", {"Drag"}},
              {"What was alive at a time", {"Click the graph"}},
              {"One block", {"Click its bar"}},
              {"Previous, next row or block", {",", "."}},
              {"Open, close a branch", {"→", "←"}},
              {"Back in the flame graph", {"Backspace"}},
              {"Filter", {"/", "Ctrl+F"}},
              {"Copy the row", {"Ctrl+C"}},
              {"Deselect", {"Esc"}}});
    addGroup(*right, "Window",
             {{"Switch tabs", {"1 to 8"}},
              {"Enlarge the tabs", {"E"}},
              {"Show or hide the details", {"Q"}},
              {"This sheet", {"?"}},
              {"Quit", {"Ctrl+Q"}}});

    auto* sheet = new QWidget;
    QBoxLayout* columns = row(sheet, {}, 44);
    columns->addLayout(left);
    columns->addLayout(right);
    auto* prompt = new Prompt(parent, "Shortcuts", {});
    prompt->addContent(sheet);
    prompt->addDefaultButton("Close");
    prompt->open();
}

}  // namespace tidemark::viewer
