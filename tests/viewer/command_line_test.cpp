// The tidemark-viewer program, with no display.
#include <gtest/gtest.h>
#include <QImage>
#include <csignal>
#include <fstream>

#include "support/child_process.hpp"

namespace tidemark::testing {
namespace {

class ViewerProgram : public ::testing::Test {
protected:
    Outcome view(std::vector<std::string> arguments) {
        arguments.insert(arguments.begin(), VIEWER);
        return run(arguments, {{"DISPLAY", ""},
                               {"WAYLAND_DISPLAY", ""},
                               {"QT_QPA_PLATFORM", "xcb"},
                               {"XDG_CONFIG_HOME", scratch / "config"},
                               {"XDG_CACHE_HOME", scratch / "cache"},
                               {"TIDEMARK_RUNTIME_DIR", scratch / "adverts"}});
    }

    void expectRefusal(const std::vector<std::string>& arguments, const std::string& cause) {
        const Outcome outcome = view(arguments);
        EXPECT_EQ(outcome.status, 2) << cause;
        EXPECT_NE(outcome.err.find(cause), std::string::npos) << outcome.err;
        EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
        EXPECT_FALSE(std::filesystem::exists(picture));
    }

    Variables waitingApp() const {
        return {{"TIDEMARK_RUNTIME_DIR", scratch / "adverts"},
                {"TIDEMARK_LISTEN", "127.0.0.1:0"},
                {"TIDEMARK_WAIT", "1"}};
    }

    ScratchFolder scratch;
    const std::string picture = scratch / "window.png";
};

TEST_F(ViewerProgram, PicturesALiveAppInEitherTheme) {
    const ChildProcess demo({DEMO}, waitingApp());
    for (const std::string theme : {"light", "dark"}) {
        const Outcome outcome = view(
            {awaitAddress(demo), "--screenshot", picture, "--size", "1280x720", "--theme", theme});
        ASSERT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_EQ(outcome.err, "");
        const QImage image(QString::fromStdString(picture));
        EXPECT_EQ(image.size(), QSize(1280, 720));
        EXPECT_EQ(image.pixelColor(2, 2).lightness() < 128, theme == "dark");
    }
}

TEST_F(ViewerProgram, GivesOneLineForBadInput) {
    std::ofstream(scratch / "notes.txt") << "These are not the bytes of a capture.";
    expectRefusal({scratch / "notes.txt", "--screenshot", picture}, "notes.txt");
    expectRefusal({scratch / "missing.tide", "--screenshot", picture}, "missing.tide");
    expectRefusal({"--screenshot", scratch / "no/folder.png"}, "cannot write");
    expectRefusal({scratch / "notes.txt", "--screenshot", scratch / "./notes.txt"}, "replace");
    expectRefusal({}, "display");
    expectRefusal({"--theme", "blue"}, "--theme");
    expectRefusal({"--keep", "10K"}, "--keep takes 1M or more");
    expectRefusal({"--size", "12"}, "--size");
    expectRefusal({"--process", "nginx"}, "--process takes a pid or a name");
    expectRefusal({"--unheard-of"}, "unheard-of");

    const testing::CollectorWatch watch;
    ChildProcess app({SCRIPTED_APP, "awkward"}, waitingApp());
    const std::string address = awaitAddress(app);
    expectRefusal({address, "--token", "wrong", "--screenshot", picture}, "token");
    app.signal(SIGKILL);
    app.wait();
    testing::CollectorWatch::awaitAll();
    expectRefusal({address, "--screenshot", picture}, "refused");
}

TEST_F(ViewerProgram, HelpAndVersionNeedNoDisplay) {
    EXPECT_TRUE(view({"--help"}).out.starts_with("Usage: tidemark-viewer"));
    EXPECT_TRUE(view({"--version"}).out.starts_with("tidemark-viewer 0."));
}

}  // namespace
}  // namespace tidemark::testing
