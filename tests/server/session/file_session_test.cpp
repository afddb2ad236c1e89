#include <fcntl.h>
#include <sys/stat.h>

#include <future>
#include <latch>

#include "random_app.hpp"
#include "server/base/error.hpp"
#include "server/base/file.hpp"
#include "server/model/capture.hpp"
#include "server/query/curves.hpp"
#include "session_checks.hpp"

namespace tidemark::test {
namespace {

namespace fs = std::filesystem;
using namespace protocol;

class FileSessionTest : public SampleAppTest {
protected:
    FileSessionTest() {
        script.allocate(site, 100);
        firstPart = script.flush();
        script.allocate(site, 20);
        stream = firstPart + script.end();
        path = sandbox.write("app.tide", stream);
    }

    void expectSameAfterTheBinaryIsGone(const std::string& report, const std::string& file) {
        EXPECT_THAT(report, HasSubstr(kName));
        fs::remove(sample.module.path);
        const Bytes before = sandbox.read(file);
        const auto reopened = load(file);
        EXPECT_EQ(reportOf(*reopened), report);
        EXPECT_THAT(reopened->status().warnings, IsEmpty());
        EXPECT_EQ(sandbox.read(file), before);
    }

    void expectSymbolsOnlyInASavedCopy() {
        const auto session = load(path);
        EXPECT_EQ(sandbox.read(path), stream);
        session->save(sandbox / "copy.tide");
        expectSameAfterTheBinaryIsGone(reportOf(*session), sandbox / "copy.tide");
    }

    Bytes firstPart;
    Bytes stream;
    std::string path;
};

TEST_F(FileSessionTest, NamesWhatIsWrongWithAFile) {
    Bytes newer = stream;
    ++newer[kPreambleBytes - 2];
    ASSERT_EQ(::mkfifo((sandbox / "pipe").c_str(), S_IRWXU), 0);
    const std::map<std::string, std::string> causes{
        {sandbox / "missing", "No such file"},
        {sandbox / "adverts", "is a directory"},
        {sandbox / "pipe", "is not a regular file"},
        {sandbox.write("empty", {}), "is empty"},
        {sandbox.write("stub", ByteView(stream).first(5)), "was cut short"},
        {sample.module.path, "is not a Tidemark capture"},
        {sandbox.write("newer", newer), "written by a newer Tidemark"}};
    for (const auto& [file, cause] : causes) {
        const auto session = load(file);
        EXPECT_EQ(session->status().state, State::Failed);
        EXPECT_THAT(session->status().message, AllOf(HasSubstr(file), HasSubstr(cause)));
        EXPECT_EQ(session->capture(), nullptr);
    }
}

TEST_F(FileSessionTest, TheFirstReaderAppendsTheSymbols) {
    const auto session = load(path);
    EXPECT_EQ(session->status().state, State::Loaded);
    EXPECT_TRUE(overviewOf(*session).complete());
    EXPECT_EQ(overviewOf(*session).total.liveBytes(), 120U);
    expectSameAfterTheBinaryIsGone(reportOf(*session), path);
}

TEST_F(FileSessionTest, ATornTailIsNoDamageEvenWithSymbolsAfterIt) {
    sandbox.write("app.tide", ByteView(stream).first(firstPart.size() + kChunkHeaderBytes + 3));
    const auto session = load(path);
    EXPECT_FALSE(overviewOf(*session).ended);
    EXPECT_THAT(overviewOf(*session).gaps, IsEmpty());
    EXPECT_EQ(overviewOf(*session).total.liveBytes(), 100U);
    expectSameAfterTheBinaryIsGone(reportOf(*session), path);
}

TEST_F(FileSessionTest, ACutAtAnyByteOpensAsIncomplete) {
    fs::remove(sample.module.path);
    for (std::size_t size = kPreambleBytes; size < stream.size(); size += 7) {
        const auto session = load(sandbox.write("cut.tide", ByteView(stream).first(size)));
        EXPECT_THAT(reportOf(*session), HasSubstr(R"("complete": false)")) << size;
    }
}

TEST_F(FileSessionTest, DamageIsAGap) {
    stream[firstPart.size() + kChunkHeaderBytes + 1] ^= 1;
    const server::Overview overview = overviewOf(*load(sandbox.write("app.tide", stream)));
    ASSERT_EQ(overview.gaps.size(), 1U);
    EXPECT_EQ(overview.gaps[0].kind, server::Gap::Kind::Damaged);
}

TEST_F(FileSessionTest, LeavesAFileAloneWhileTheAppWritesIt) {
    server::File writer = server::File::openToRead(path);
    ASSERT_TRUE(writer.tryLock());
    expectSymbolsOnlyInASavedCopy();
}

TEST_F(FileSessionTest, LeavesAReadOnlyFileAlone) {
    fs::permissions(path, fs::perms::owner_read);
    expectSymbolsOnlyInASavedCopy();
}

TEST_F(FileSessionTest, WarnsOfAMissingBinaryUntilItIsBack) {
    fs::rename(sample.module.path, sandbox / "away");
    EXPECT_THAT(load(path)->status().warnings, ElementsAre(HasSubstr("sample.so is missing")));
    EXPECT_THAT(reportOf(*load(path)), Not(HasSubstr(kName)));
    fs::rename(sandbox / "away", sample.module.path);
    expectSameAfterTheBinaryIsGone(reportOf(*load(path)), path);
}

TEST_F(FileSessionTest, SavesOverTheFileThatIsOpenAndThroughALink) {
    fs::create_symlink(path, sandbox / "link");
    const auto session = load(path);
    session->save(path);
    session->save(sandbox / "link");
    EXPECT_TRUE(fs::is_symlink(sandbox / "link"));
    expectSameAfterTheBinaryIsGone(reportOf(*session), path);
}

TEST_F(FileSessionTest, AFailedSaveLeavesTheTargetAsItWas) {
    const auto session = load(path);
    const std::string target = sandbox.write("old.tide", Bytes{1, 2, 3});
    const std::vector<std::string> files = sandbox.files();
    std::stop_source cancel;
    cancel.request_stop();
    EXPECT_THROW(session->save(target, cancel.get_token()), server::Cancelled);
    EXPECT_THROW(session->save(sandbox / "no/folder.tide"), server::Error);
    EXPECT_THROW(session->save(sandbox / "adverts"), server::Error);

    Script nextRun(localProcess(2));
    sandbox.write("app.tide", nextRun.end() + stream + stream);
    EXPECT_THROW(session->save(target), server::Error);
    EXPECT_EQ(sandbox.read(target), (Bytes{1, 2, 3}));
    EXPECT_EQ(sandbox.files(), files);
}

TEST_F(FileSessionTest, ALoadCanBeCancelled) {
    std::latch stopped(1);
    const auto session = Session::open(path, [&] { stopped.wait(); });
    session->stop();
    stopped.count_down();
    session->wait();
    EXPECT_EQ(session->status().state, State::Cancelled);
    EXPECT_EQ(sandbox.read(path), stream);
}

// A run that a chunk of an unknown kind makes long enough for a first picture.
class LongFileTest : public ::testing::Test {
protected:
    LongFileTest() {
        server::test::RandomApp app(3);
        app.writer.outlines = true;
        app.runWhole();
        Payload padding{Bytes(5 << 20)};
        std::ranges::generate(padding.bytes, std::mt19937());
        for (const Bytes& chunk : app.writer.chunks) {
            stream.insert(stream.end(), chunk.begin(), chunk.end());
            const ChunkKind kind = server::test::headerOf(chunk).kind;
            if (kind == ChunkKind::Memory && firstEvents == 0) firstEvents = stream.size() - 1;
            if (kind == ChunkKind::Process)
                stream = stream + ChunkPacker().pack(ChunkKind{200}, 0, padding);
        }
    }

    // Returns the first capture that was shown while it loaded.
    server::CapturePtr open() {
        std::latch opened(1);
        server::CapturePtr first;
        std::promise<void> done;
        session = Session::open(sandbox.write("long.tide", stream), [&] {
            opened.wait();
            if (!session->status().busy()) return done.set_value();
            if (!first) first = session->capture();
        });
        opened.count_down();
        done.get_future().wait();
        return first;
    }

    Sandbox sandbox;
    Bytes stream = preamble();
    std::size_t firstEvents = 0;
    std::unique_ptr<Session> session;
};

TEST_F(LongFileTest, TheFirstPictureIsExactAndTheRestFollows) {
    const server::CapturePtr first = open();
    ASSERT_NE(first, nullptr);
    const server::CapturePtr whole = session->capture();
    EXPECT_TRUE(server::overviewOf(*first).loading);
    EXPECT_THAT(server::overviewOf(*first).gaps.at(0).description, HasSubstr("loading"));
    EXPECT_EQ(server::overviewOf(*first).total, overviewOf(*session).total);
    const auto sitesAtPeak = [](const server::Capture& capture) {
        const server::BlockSet peak{server::BlockSet::Kind::LiveAtPeak};
        return findHolders(capture, peak, server::Grouping::Label).groups.at(0).sites;
    };
    EXPECT_EQ(sitesAtPeak(*first), sitesAtPeak(*whole));
    const server::Curve curve = memoryCurve(*first, {}, {{0, overviewOf(*session).end}, 100});
    EXPECT_EQ(std::ranges::max(curve, {}, &server::CurveColumn::max).max,
              overviewOf(*session).total.peakBytes);

    EXPECT_FALSE(overviewOf(*session).loading);
    EXPECT_TRUE(overviewOf(*session).complete());
    EXPECT_EQ(reportOf(*session), reportOf(*load(sandbox / "long.tide")));
}

TEST_F(LongFileTest, TheFirstPictureChangesNoId) {
    ASSERT_NE(open(), nullptr);
    const auto sitesOf = [](const Session& opened) {
        const server::Catalog& catalog = opened.capture()->catalog;
        std::vector<std::tuple<server::StackIndex, server::TextIndex, std::string>> sites;
        for (server::SiteIndex index = 1; index < catalog.sites.size(); ++index) {
            const server::Site site = catalog.sites[index];
            sites.emplace_back(site.stack, site.label, catalog.texts[site.label]);
        }
        return sites;
    };
    EXPECT_EQ(sitesOf(*session), sitesOf(*load(sandbox.write("copy.tide", stream))));
}

TEST_F(LongFileTest, DamageThatTheFirstPictureSkippedIsFound) {
    ++stream[firstEvents];
    ASSERT_NE(open(), nullptr);
    EXPECT_EQ(overviewOf(*session).gaps.at(0).kind, server::Gap::Kind::Damaged);
}

}  // namespace
}  // namespace tidemark::test
