// The window while a long capture shows its first picture, and is held there.
#include <QLabel>
#include <QToolButton>
#include <fstream>
#include <future>
#include <random>

#include "server/base/error.hpp"
#include "stream_writer.hpp"
#include "viewer/timeline/instant_track.hpp"
#include "viewer/window/screenshot.hpp"
#include "window_fixture.hpp"

namespace tidemark::viewer {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr server::Time kStepLength = 10'000'000;

// Ten steps, with a checkpoint after the eighth. Each keeps 1 KiB, and frees 100 B again.
server::test::StreamWriter tenSteps() {
    server::test::StreamWriter writer;
    writer.outlines = true;
    const std::size_t kept = writer.site("kept", 1);
    const std::size_t scratch = writer.site("scratch", 1);
    for (std::uint64_t step = 1; step <= 10; ++step) {
        writer.now += kStepLength / 2;
        writer.allocate(kept, 1024, step << 12);
        writer.release(writer.allocate(scratch, 100, 64));
        writer.timeline.steps.push_back({writer.now += kStepLength / 2, 1, step});
        if (step == 8) writer.checkpoint();
    }
    writer.flush();
    return writer;
}

class Loading : public Window {
protected:
    // The loader tells of its first picture from its own thread, and goes on only after release().
    void SetUp() override {
        ui.window.opener = [gate = gate_.get_future().share()](const Source& source,
                                                               const auto& listener) {
            if (!source.file.endsWith("long.tide")) return openSession(source, listener);
            return openSession(source, [gate, listener] {
                listener();
                gate.wait();
            });
        };
    }
    void TearDown() override { release(); }

    void release() {
        if (!std::exchange(released_, true)) gate_.set_value();
    }
    void finishLoading() {
        release();
        ui.awaitState(Document::State::Loaded);
    }

    Source write(const std::string& name, const server::test::Chunks& chunks) {
        std::ofstream file(scratch / name, std::ios::binary);
        std::ranges::copy(protocol::preamble(), std::ostreambuf_iterator(file));
        for (const protocol::Bytes& chunk : chunks)
            file.write(reinterpret_cast<const char*>(chunk.data()), std::ssize(chunk));
        return {.file = QString::fromStdString(scratch / name)};
    }

    // A chunk of an unknown kind makes it long enough for a first picture.
    Source writeLong(bool ended = true) {
        server::test::StreamWriter writer = tenSteps();
        if (ended) writer.end();
        protocol::Payload padding{protocol::Bytes(std::size_t{9} << 19)};
        std::ranges::generate(padding.bytes, std::minstd_rand());
        writer.chunks.insert(writer.chunks.begin() + 1,
                             protocol::ChunkPacker().pack(protocol::ChunkKind{200}, 0, padding));
        return write("long.tide", writer.chunks);
    }

    void openLong(bool ended = true) {
        ui.window.open(writeLong(ended));
        ASSERT_NE(ui.page().workspace().document.unread(), nullptr);
    }

    template <class Widget>
    std::vector<std::string> shown() {
        std::vector<std::string> texts;
        for (const Widget* widget : ui.page().findChildren<Widget*>()) {
            if (widget->isVisible()) texts.push_back(widget->text().toStdString());
        }
        return texts;
    }

    std::string stepAt(server::Time time) {
        const auto [steps, plot] = findTrack<InstantTrack>(ui.page().timeline());
        const auto tip = steps->tipAt({plot.scale.xOf(time), plot.area.center().y()}, plot);
        return tip ? tip->title.toStdString() : "none";
    }

    const Caption& caption() { return ui.page().lists().current().caption(); }

private:
    std::promise<void> gate_;
    bool released_ = false;
};

TEST_F(Loading, AWholeCaptureIsNotCalledIncompleteAndItsUnreadPartIsNoStep) {
    openLong();
    EXPECT_THAT(shown<QLabel>(), Contains(HasSubstr("exact already")));
    EXPECT_THAT(shown<QToolButton>(), Not(Contains(HasSubstr("Incomplete"))));
    EXPECT_THAT(ui.listedRows(), ElementsAre(HasSubstr("|10|10.0 KiB")));
    EXPECT_EQ(stepAt(7 * kStepLength / 2), "none");
    EXPECT_EQ(stepAt(17 * kStepLength / 2), "Step 9");
    finishLoading();
    EXPECT_EQ(stepAt(7 * kStepLength / 2), "Step 4");
}

TEST_F(Loading, OneThatStopsEarlyIsIncompleteFromItsFirstPictureOn) {
    openLong(false);
    EXPECT_THAT(shown<QToolButton>(), Contains("Incomplete"));
    EXPECT_THAT(shown<QLabel>(), Not(Contains(HasSubstr("exact already"))));
    finishLoading();
    EXPECT_THAT(shown<QToolButton>(), Contains("Incomplete"));
}

TEST_F(Loading, StepsAreComparedOnceAllAreRead) {
    openLong();
    ui.page().lists().showTab("Compare");
    EXPECT_EQ(caption().whenEmpty, "The steps are still loading.");
    EXPECT_THAT(ui.listedRows(), IsEmpty());
    finishLoading();
    EXPECT_THAT(ui.listedRows(), ElementsAre(EndsWith("|+8|+8.00 KiB")));
}

TEST_F(Loading, AComparisonFollowsTheOtherCapture) {
    server::test::StreamWriter same = tenSteps();
    same.end();
    ui.window.openAll({write("short.tide", same.chunks), writeLong()});
    ui.page().lists().showTab("Compare");
    ui.chooseFromMenu("What to compare", {"Bytes allocated"});
    // The sizes of freed blocks are in the detail alone.
    ui.page().workspace().lens.setFilter({.maxSize = 100});
    EXPECT_NE(caption().caveat, "");
    release();
    awaitUi("the new comparison", [&] { return caption().caveat.isEmpty(); });
    EXPECT_EQ(caption().summary, "0 B (1000 B to 1000 B)");
}

TEST_F(Loading, ASaveWaitsAndWritesAllOfIt) {
    openLong();
    ui.press(Qt::Key_S, Qt::ControlModifier);
    ui.chooseFile(scratch / "copy.tide");
    EXPECT_TRUE(ui.promptText().startsWith("Saving the capture"));
    EXPECT_FALSE(std::filesystem::exists(scratch / "copy.tide"));
    finishLoading();
    awaitUi("the save", [&] { return !ui.page().workspace().document.saving(); });
    EXPECT_EQ(std::filesystem::file_size(scratch / "copy.tide"),
              std::filesystem::file_size(scratch / "long.tide"));
}

TEST_F(Loading, AScreenshotWaitsForTheDetail) {
    openLong();
    const QString file = QString::fromStdString(scratch / "shot.png");
    QTimer::singleShot(100, &ui.window, [this] { release(); });
    takeScreenshot(ui.window, true, file);
    EXPECT_EQ(ui.window.page()->workspace().document.status().state, Document::State::Loaded);
    EXPECT_EQ(QImage(file).size(), ui.window.size());
}

TEST_F(Loading, AScreenshotFailsIfTheRestCannotBeRead) {
    openLong();
    std::filesystem::resize_file(scratch / "long.tide", 0);
    release();
    EXPECT_THROW(takeScreenshot(ui.window, true, QString::fromStdString(scratch / "shot.png")),
                 server::Error);
    EXPECT_FALSE(std::filesystem::exists(scratch / "shot.png"));
}

TEST_F(Loading, AFileThatShrinksLaterIsNamedAboveTheViews) {
    openLong();
    finishLoading();
    ui.page().lists().showTab("Compare");
    ui.chooseFromMenu("What to compare", {"Bytes allocated"});
    std::filesystem::resize_file(scratch / "long.tide", 0);
    // The index does not have the sizes of freed blocks, so this reads the file.
    ui.page().workspace().lens.setFilter({.maxSize = 100});
    EXPECT_EQ(caption().summary, "Out of date");
    EXPECT_THAT(shown<QLabel>(), Contains("A view is out of date: " + scratch / "long.tide" +
                                          " has become shorter since it was opened."));
}

}  // namespace
}  // namespace tidemark::viewer
