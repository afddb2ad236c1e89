// Work with the keyboard alone, and what can be taken along: text, pictures and the editor.
#include <QClipboard>
#include <QFileDialog>
#include <QMenu>
#include <QSettings>
#include <fstream>

#include "server/base/error.hpp"
#include "viewer/details/details_pane.hpp"
#include "viewer/details/editor.hpp"
#include "viewer/widgets/prompt.hpp"
#include "window_fixture.hpp"

namespace tidemark::viewer {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr Qt::KeyboardModifiers kCtrlShift = Qt::ControlModifier | Qt::ShiftModifier;

class Keys : public Window {
protected:
    // A step of the cursor is 2 ms.
    void SetUp() override {
        std::ofstream(scratch / "run.jsonl") << R"(
{"type":"alloc","time":10000000,"pool":"a","address":64,"size":100,"stack":["first","main"]}
{"type":"alloc","time":51000000,"pool":"b","address":64,"size":300,"stack":["second","main"]}
{"type":"alloc","time":53000000,"pool":"a","address":512,"size":200,"stack":["third","main"]}
{"type":"free","time":70000000,"pool":"b","address":64}
{"type":"end","time":100000000})";
        ui.window.open({.file = QString::fromStdString(scratch / "run.jsonl")});
        ui.page();
    }

    void type(std::initializer_list<Qt::Key> keys, Qt::KeyboardModifiers modifiers = {}) {
        for (const Qt::Key key : keys) {
            ui.press(key, modifiers);
            ui.page();
        }
    }
    server::Time cursorMs() { return selection().cursor(overview()) / 1'000'000; }
    std::string detailsTitle() { return ui.page().details().description().title.toStdString(); }
    static std::string clipboard() { return QGuiApplication::clipboard()->text().toStdString(); }
};

TEST_F(Keys, SelectAnInstantAndGrowOrShrinkARange) {
    type({Qt::Key_Left});
    EXPECT_EQ(cursorMs(), 48);
    type({Qt::Key_Right, Qt::Key_Right, Qt::Key_Right}, Qt::ShiftModifier);
    EXPECT_EQ(selection().question().range, (server::TimeRange{48'000'000, 54'000'000}));
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("third")));
    type({Qt::Key_Home, Qt::Key_Right}, Qt::ShiftModifier);
    EXPECT_EQ(selection().question().range, (server::TimeRange{2'000'000, 48'000'000}));
    type({Qt::Key_F6, Qt::Key_Down});
    EXPECT_EQ(detailsTitle(), "first");
}

TEST_F(Keys, StepThroughTheEventsOfEveryPool) {
    type({Qt::Key_K});
    EXPECT_EQ(cursorMs(), 53);
    for (const auto& [key, time, site] : {std::tuple(Qt::Key_Down, 70, "second"),
                                          {Qt::Key_Down, 70, "second"},
                                          {Qt::Key_Up, 53, "third"},
                                          {Qt::Key_Up, 51, "second"},
                                          {Qt::Key_Up, 10, "first"}}) {
        type({key});
        EXPECT_EQ(cursorMs(), time);
        EXPECT_EQ(detailsTitle(), site);
    }
}

TEST_F(Keys, GoFromPeakToPeakAndOpenTheListsMenus) {
    for (const char* whose : {"", " of a", " of b", "", " of a"}) {
        type({Qt::Key_K});
        EXPECT_EQ(title(), std::string("Holders of the peak") + whose);
    }
    const auto choose = [this](Qt::Key key, int downs) {
        type({key});
        auto& menu = awaitShown<QMenu>(ui.window);
        for (int i = 0; i < downs; ++i) QTest::keyClick(&menu, Qt::Key_Down);
        QTest::keyClick(&menu, Qt::Key_Return);
    };
    choose(Qt::Key_T, 2);  // from the peak of a, past that of b, to the one by owner
    EXPECT_EQ(title(), "Holders of the peak of a");
    EXPECT_EQ(ui.page().workspace().lens.grouping(), server::Grouping::Owner);
    choose(Qt::Key_G, 1);
    EXPECT_EQ(ui.page().workspace().lens.grouping(), server::Grouping::Zone);
}

TEST_F(Keys, ReachAPoolsPeakInTheDetails) {
    type({Qt::Key_F6, Qt::Key_F6, Qt::Key_Down, Qt::Key_Down});
    EXPECT_EQ(title(), "Holders of the peak of b");
    EXPECT_EQ(cursorMs(), 51);
    EXPECT_THAT(ui.listedRows(), ElementsAre(StartsWith("second")));
}

TEST_F(Keys, WalkTheFlameGraph) {
    type({Qt::Key_K, Qt::Key_V, Qt::Key_V, Qt::Key_1, Qt::Key_Down});
    EXPECT_EQ(detailsTitle(), "main");
    type({Qt::Key_Down, Qt::Key_Right, Qt::Key_Right});
    EXPECT_EQ(detailsTitle(), "first");
    type({Qt::Key_Left});
    EXPECT_EQ(detailsTitle(), "third");
    type({Qt::Key_Up});
    EXPECT_EQ(detailsTitle(), "main");
}

TEST_F(Keys, ReachTheFirstEntryOfTheStartPageAndKeepTheDetailsHidden) {
    type({Qt::Key_Q});
    ui.press(Qt::Key_W, Qt::ControlModifier);
    awaitUi("the start page", [&] { return !ui.window.page(); });
    for (const Qt::Key key : {Qt::Key_Tab, Qt::Key_Tab, Qt::Key_Tab, Qt::Key_Tab, Qt::Key_Return})
        ui.press(key);
    EXPECT_TRUE(ui.page().details().isHidden());
    type({Qt::Key_Q});
}

TEST_F(Keys, CopyTheTableARowAndTheDetails) {
    type({Qt::Key_A}, kCtrlShift);
    EXPECT_EQ(clipboard(),
              "Leaks: never freed · 300 B in 2 blocks\nAllocated by\tPool\tBlocks\tSize\n"
              "third  via main\ta\t1\t200 B  67%\nfirst  via main\ta\t1\t100 B  33%\n");
    type({Qt::Key_1, Qt::Key_Down});
    type({Qt::Key_C}, Qt::ControlModifier);
    EXPECT_EQ(clipboard(), "third  via main\ta\t1\t200 B  67%");
    type({Qt::Key_C}, kCtrlShift);
    EXPECT_THAT(clipboard(), StartsWith("1 block allocated by\nthird\nSize: 200 B\n"));
}

TEST_F(Keys, SaveAPictureButNeverOverTheCapture) {
    type({Qt::Key_S}, kCtrlShift);
    ui.chooseFile(scratch / "window");
    awaitUi("the picture", [&] { return std::filesystem::exists(scratch / "window.png"); });
    EXPECT_EQ(QImage(QString::fromStdString(scratch / "window.png")).size(), ui.page().size());

    const std::string capture = testing::readFile(scratch / "run.jsonl");
    type({Qt::Key_S}, kCtrlShift);
    awaitShown<QFileDialog>(ui.window).setOption(QFileDialog::DontConfirmOverwrite);
    ui.chooseFile(scratch / "run.jsonl");
    EXPECT_THAT(ui.promptText().toStdString(), HasSubstr("the capture itself"));
    EXPECT_EQ(testing::readFile(scratch / "run.jsonl"), capture);
}

TEST_F(Window, AsksForTheEditorOnceAndGivesItTheFileAndLine) {
    openCaptureOf({SCRIPTED_APP, "steps", "1"});
    std::ofstream(scratch / "editor") << "#!/bin/sh\necho \"$1\" > \"$0.log\"\n";
    std::filesystem::permissions(scratch / "editor", std::filesystem::perms::owner_all);
    ui.clickRow(0);
    ui.page();
    ui.press(Qt::Key_E, Qt::ControlModifier);
    awaitShown<Prompt>(ui.window).findChild<QLineEdit*>()->setText(
        QString::fromStdString('"' + scratch / "editor" + "\" %f:%l"));
    ui.answerPrompt("Use it");
    const std::string log = scratch / "editor.log";
    awaitUi("the editor", [&] { return testing::readFile(log).ends_with('\n'); });
    EXPECT_THAT(testing::readFile(log), ::testing::MatchesRegex("/.*/scripted_app.cpp:[0-9]+\n"));

    std::filesystem::remove(scratch / "editor");
    ui.press(Qt::Key_E, Qt::ControlModifier);
    EXPECT_THAT(ui.promptText().toStdString(), HasSubstr("no program"));
    QSettings().remove("editor");
}

TEST(Editor, GetsAnyPathAsOneArgumentAndNeverAsCode) {
    const testing::ScratchFolder scratch;
    const QString file = QString::fromStdString(scratch / "a \"b\" $(c); %l %f.cpp");
    std::ofstream(file.toStdString()) << "int x;\n";
    EXPECT_EQ(editorCommand("code --goto %f:%l", {file, 7}),
              QStringList({"code", "--goto", file + ":7"}));
    EXPECT_EQ(editorCommand("\"my editor\"", {file, 7}), QStringList({"my editor", file}));
    for (const char* setting : {"", "%f", "sh -c \"vim %f\""})
        EXPECT_THROW(editorCommand(setting, {file, 7}), server::Error) << setting;
    for (const char* path : {"--help", "/dev/null", "/"})
        EXPECT_THROW(editorCommand("vim", {path, 1}), server::Error) << path;
}

}  // namespace
}  // namespace tidemark::viewer
