// Jobs of several processes, saved and live, and attaching. A shell runs holding_app.cpp, whose
// lost bytes are known.
#include <QLabel>
#include <QPushButton>
#include <csignal>
#include <fstream>

#include "server/source/session/discovery.hpp"
#include "server/source/session/own_processes.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/timeline/job_track.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/wording/text.hpp"
#include "window_fixture.hpp"

namespace tidemark::viewer {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// By each run of the app, and by each character of its input.
constexpr std::uint64_t kAlwaysLost = 4096 + 2 * 16 + 8192;
constexpr std::uint64_t kLostForEach = 1024;

class Jobs : public Window {
protected:
    // In the script, "$0" is the app.
    void startJob(const std::string& script, std::vector<std::string> options = {}) {
        options.insert(options.begin(), {COMMAND_LINE, "run", "-o", file});
        options.insert(options.end(), {"--", "sh", "-c", script, HOLDING_APP});
        app.emplace(options, appVariables());
    }

    Source recordJob(const std::string& script, const std::vector<std::string>& options = {}) {
        startJob(script, options);
        app->endInput();
        app->wait();
        return {.file = QString::fromStdString(file)};
    }

    // Its shell waits for a line, and then runs the app until its input ends, and once more.
    void joinShellAndThenItsChild() {
        startJob(R"(echo ready; read line; "$0"; "$0" </dev/null; exit 0)");
        app->awaitOutput("ready");
        clickFirstEntry();
        EXPECT_FALSE(peers().facts());
        app->sendLine();
        awaitUi("the child", [&] {
            return peers().facts() && std::ranges::count_if(documents(), &Document::live) == 2;
        });
    }

    Peers& peers() { return ui.page().workspace().peers; }
    std::vector<Document*> documents() { return peers().openJob()->documents(); }

    std::string figure(const QString& name) {
        for (const QWidget* widget : ui.page().findChildren<QWidget*>()) {
            if (widget->accessibleName() == name)
                return widget->accessibleDescription().toStdString();
        }
        return "no such figure";
    }

    std::vector<Legend> legend() {
        return const_cast<JobSumTrack*>(findTrack<JobSumTrack>(ui.page().timeline()).first)
            ->legend();
    }

    int rowWith(const std::string& words) {
        const std::vector<std::string> rows = ui.listedRows();
        const auto found = std::ranges::find_if(
            rows, [&](const std::string& row) { return row.find(words) != std::string::npos; });
        if (found == rows.end()) throw std::runtime_error("no row has " + words);
        return static_cast<int>(found - rows.begin());
    }

    // The stand-in gets the command's arguments: attach PID -o FILE.
    void attachWith(const std::string& script) {
        std::ofstream(scratch / "tidemark") << "#!/bin/sh\n" << script << '\n';
        std::filesystem::permissions(scratch / "tidemark", std::filesystem::perms::owner_all);
        ui.window.commandLineProgram = QString::fromStdString(scratch / "tidemark");
        attachToApp();
    }

    void attachToApp() {
        app.emplace(std::vector<std::string>{HOLDING_APP}, appVariables());
        app->awaitOutput("+");
        rememberCapture(QString::fromStdString(file));  // the capture goes beside it
        ui.clickButton(ui.window, "Attach to a running process…");
        auto& prompt = awaitShown<Prompt>(ui.window);
        QTest::keyClicks(prompt.findChild<QLineEdit*>(), QString::number(app->pid()));
        ui.answerPrompt("Attach");
    }

    const std::string file = scratch / "job.tide";
};

TEST_F(Jobs, OpenOnTheWholeJobWithTheLargestProcessInDetail) {
    ui.window.open(recordJob(R"("$0"; printf %0200d 0 | "$0"; "$0"; exit 3)"));
    EXPECT_EQ(ui.page().lists().current().name(), "Processes");
    EXPECT_GT(overview().total.peakBytes, 200 * kLostForEach);
    EXPECT_EQ(figure("Leaked in the job"),
              bytesText(3 * kAlwaysLost + 200 * kLostForEach).toStdString());
    EXPECT_THAT(figure("Resident peak"), EndsWith("iB"));
    EXPECT_GE(peers().facts()->summary->peak.bytes, overview().total.peakBytes);
    EXPECT_EQ(findTrack<JobSumTrack>(ui.page().timeline())
                  .first->peak(ui.page().timeline().plot())
                  .text.toStdString(),
              "Peak of the job " + figure("Peak of the job"));
    std::set<QRgb> colors;
    for (const Legend& line : legend()) colors.insert(line.swatch.rgb());
    EXPECT_EQ(colors.size(), documents().size());

    const std::vector<std::string> rows = ui.listedRows();
    EXPECT_THAT(rows.at(0), AllOf(StartsWith("sh"), HasSubstr("|status 3|")));
    EXPECT_THAT(rows.at(1), StartsWith("tidemark-holding-app  3 processes|"));
    EXPECT_THAT(rows.at(2), AllOf(HasSubstr("shown|"), HasSubstr("|212 KiB|")));
    ui.clickRow(0);
    awaitUi("the shell", [&] { return overview().programName() == "sh"; });
    EXPECT_THAT(ui.listedRows().at(0), HasSubstr("shown|"));
}

TEST_F(Jobs, SumACallSiteOverAllProcessesAndShowItInOne) {
    Source job = recordJob(R"("$0"; printf %0200d 0 | "$0"; "$0"; exit 0)");
    job.process = "sh";
    ui.window.open(job);
    EXPECT_EQ(overview().programName(), "sh");
    ui.page().lists().showTab("Whole job");
    EXPECT_EQ(title(), "Leaks of all processes");
    EXPECT_THAT(ui.listedRows(),
                Contains(AllOf(StartsWith("openShop"), HasSubstr("(3 processes)|3|12.0 KiB"))));
    ui.clickRow(rowWith("loseOneMore"));
    awaitUi("its process", [&] { return selection().pick().group.has_value(); });
    EXPECT_EQ(overview().programName(), "tidemark-holding-app");
    EXPECT_EQ(selection().pick().group->group.bytes, 200 * kLostForEach);

    ui.chooseFromMenu("Choose which blocks to sum", {"Live at the job's peak"});
    EXPECT_THAT(ui.page().lists().current().caption().summary.toStdString(),
                StartsWith(figure("Peak of the job") + " in "));
    ui.page().workspace().lens.setFilter({.text = "loseOneMore"});
    EXPECT_THAT(ui.listedRows(), ElementsAre(HasSubstr("|200|200 KiB")));
}

TEST_F(Jobs, OpenFewOfManyProcessesAndTheOthersWhenPicked) {
    ui.window.open(recordJob(R"(i=0; while [ $((i += 1)) -le 60 ]; do "$0"; done; exit 0)"));
    ASSERT_EQ(peers().facts()->list->size(), 61U);
    const std::size_t opened = documents().size();
    EXPECT_LT(opened, 40U);
    EXPECT_EQ(legend().back().text, QString("%1 more, not drawn").arg(61 - opened));
    EXPECT_EQ(figure("Leaked in the job"), bytesText(60 * kAlwaysLost).toStdString());
    ASSERT_EQ(ui.listedRows().size(), 2U);

    ui.table().onFolded(1, true);
    ASSERT_EQ(ui.listedRows().size(), 62U);
    const std::uint32_t pid = ui.table().rowModel().index(61, 1).data().toUInt();
    ui.table().onChosen(61);
    awaitUi("the last", [&] { return overview().process.pid == pid; });
    EXPECT_EQ(documents().size(), opened + 1);
    EXPECT_THAT(ui.listedRows().at(61), HasSubstr("shown|"));
}

TEST_F(Jobs, GiveAWarningOnceWithItsCount) {
    ui.window.open(recordJob(R"(for i in 1 2 3; do sh -c 'kill -SEGV $$'; done; exit 0)"));
    QStringList shown;
    for (const QLabel* label : ui.page().findChildren<QLabel*>())
        if (label->isVisible() && label->text().contains("Segmentation fault"))
            shown.append(label->text());
    EXPECT_THAT(shown.join('\n').toStdString(), StartsWith("In 3 processes: "));
    EXPECT_THAT(ui.listedRows(), Contains(AllOf(HasSubstr("3 processes"), HasSubstr("|SIGSEGV|"))));
}

TEST_F(Jobs, NameTheProcessesIfTheWantedOneIsMissing) {
    Source job = recordJob(R"("$0"; exit 0)");
    job.process = "nginx";
    ui.window.open(job);
    EXPECT_THAT(ui.promptText().toStdString(),
                AllOf(HasSubstr("no process \"nginx\""), HasSubstr("tidemark-holding-app")));
    EXPECT_EQ(ui.window.page(), nullptr);
}

TEST_F(Jobs, CompareOnlyTheShownProcessWithACaptureThatIsAdded) {
    const QString earlier = QString::fromStdString(scratch / "earlier.tide");
    std::filesystem::rename(recordJob(R"(exec "$0")").file.toStdString(), earlier.toStdString());
    ui.window.open(recordJob(R"(printf %0200d 0 | "$0"; exit 0)"));
    ui.page();
    ui.window.add({{.file = earlier}});
    awaitUi("both", [&] { return !peers().facts(); });
    EXPECT_EQ(peers().job().members.size(), 2U);
    EXPECT_THAT(ui.listedRows(), Contains(AllOf(StartsWith("loseOneMore"), HasSubstr("+200 KiB"))));
}

TEST_F(Jobs, FollowARunToItsEndWithTheChildrenThatWereTooShortToJoin) {
    joinShellAndThenItsChild();
    ui.page().lists().showTab("Processes");
    EXPECT_THAT(ui.listedRows(),
                ElementsAre(StartsWith("sh"),
                            AllOf(StartsWith("tidemark-holding-app"), HasSubstr("|running|"))));
    app->endInput();
    app->wait();
    awaitUi("the end", [&] { return !peers().openJob()->following() && !peers().live(); });
    EXPECT_EQ(figure("Leaked in the job"), bytesText(2 * kAlwaysLost).toStdString());
    EXPECT_THAT(ui.listedRows().at(1), AllOf(HasSubstr("2 processes"), HasSubstr("|status 0|")));
    EXPECT_TRUE(ui.window.close());
}

TEST_F(Jobs, AskOnceAndSaveARunningJobAsOneFile) {
    joinShellAndThenItsChild();
    std::filesystem::remove(file);
    awaitUi("the loss", [&] { return std::ranges::all_of(documents(), &Document::unsaved); });
    EXPECT_FALSE(ui.window.close());
    ui.answerPrompt("Save…");
    ui.chooseFile(scratch / "kept.tide");
    awaitUi("the window to close", [&] { return !ui.window.isVisible(); });

    server::ProcessList saved(scratch / "kept.tide");
    saved.completeRows();
    ASSERT_EQ(saved.size(), 2U);
    EXPECT_EQ(saved[1].row.name, "tidemark-holding-app");
    EXPECT_EQ(saved[1].parent, 0U);
    // Clang links the C++ library although the app needs none of it.
    constexpr std::uint64_t kOwnPeak = 16 + 65536 + 16384 + kAlwaysLost;
    constexpr std::uint64_t kExceptionPool = 72704;
    EXPECT_THAT(saved[1].row.peakBytes, ::testing::AnyOf(kOwnPeak, kOwnPeak + kExceptionPool));
    app->endInput();
    app->wait();
}

TEST_F(Jobs, HaveOneEntryOnTheStartPageAlsoInTheBackground) {
    const std::string fifo = scratch / "input";
    ASSERT_EQ(::mkfifo(fifo.c_str(), 0600), 0);
    startJob(R"("$0" <)" + fifo + R"( & "$0" <)" + fifo + " & exit 0");
    std::ofstream input(fifo);
    app->wait();
    awaitUi("the recording", [&] {
        QStringList entries;
        for (const QAbstractButton* button : ui.window.findChildren<QAbstractButton*>())
            if (button->isVisible() && (button->toolTip().contains("holding-app") ||
                                        button->toolTip().contains("in the background")))
                entries.append(button->toolTip());
        return server::runningApps().size() == 2 && entries.size() == 1 &&
               entries.front().contains("in the background");
    });
    clickFirstEntry();
    awaitUi("both", [&] { return std::ranges::count_if(documents(), &Document::live) == 2; });
    input.close();
    awaitUi("the end", [&] { return server::backgroundRecordings().empty(); });
}

TEST_F(Jobs, ShowWhyAttachingWasRefused) {
    attachWith(R"(echo "tidemark: process $2 has <b>a debugger</b>" >&2; exit 2)");
    awaitUi("the refusal", [&] { return ui.promptText().contains("Could not attach"); });
    EXPECT_THAT(ui.promptText().toStdString(),
                HasSubstr("\nprocess " + std::to_string(app->pid()) + " has <b>a debugger</b>"));
}

TEST_F(Jobs, MakeTheAttachCommandLeaveWhenTheCaptureIsClosed) {
    attachWith("TIDEMARK_RUNTIME_DIR=" + protocol::advertDirectory() +
               " exec " COMMAND_LINE R"( run -o "$4" -- sleep 100)");
    ui.awaitState(Document::State::Live);
    ui.press(Qt::Key_W, Qt::ControlModifier);
    awaitUi("its end", [&] { return server::runningApps().empty(); });
}

TEST(OwnProcesses, AreListedLargestFirstWithTheKernelsResidentSize) {
    const testing::ChildProcess app({HOLDING_APP, "an argument"});
    app.awaitOutput("+");
    const std::vector<server::OwnProcess> all = server::ownProcesses();
    EXPECT_TRUE(std::ranges::is_sorted(all, std::greater{}, &server::OwnProcess::residentBytes));
    const auto found = std::ranges::find(all, app.pid(), &server::OwnProcess::pid);
    ASSERT_NE(found, all.end());
    EXPECT_EQ(found->commandLine, HOLDING_APP " an argument");
    const std::string status = testing::readFile("/proc/" + std::to_string(app.pid()) + "/status");
    EXPECT_NEAR(found->residentBytes, 1024 * std::stod(status.substr(status.find("VmRSS:") + 6)),
                262144);
}

}  // namespace
}  // namespace tidemark::viewer
