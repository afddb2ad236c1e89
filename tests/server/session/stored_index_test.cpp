// The stored index: when it is used, when it is built again, and what the cache keeps.
#include <sys/stat.h>

#include <fstream>

#include "random_app.hpp"
#include "server/index/index_cache.hpp"
#include "server/model/capture.hpp"
#include "server/query/sites.hpp"
#include "session_checks.hpp"

namespace tidemark::test {
namespace {

namespace fs = std::filesystem;

class StoredIndexTest : public SampleAppTest {
protected:
    ~StoredIndexTest() override { ::unsetenv("TIDEMARK_CACHE_SIZE"); }

    std::string writeRandom(const std::string& name, unsigned seed) const {
        server::test::RandomApp app(seed);
        app.runWhole();
        protocol::Bytes stream = protocol::preamble();
        for (const protocol::Bytes& chunk : app.writer.chunks) stream = std::move(stream) + chunk;
        return sandbox.write(name, stream);
    }
    std::string writeUnnamed() {
        script.allocate(site, 100);
        return sandbox.write("app.tide", script.end());
    }

    static fs::path entryOf(const std::string& capture) {
        return server::IndexCache::ofUser().entryOf(capture);
    }
    // A file that is written again is renamed into place, and so is no longer the linked one.
    fs::path linkTo(const fs::path& file) const {
        fs::path link = sandbox / ("link-" + file.filename().string());
        fs::remove(link);
        fs::create_hard_link(file, link);
        return link;
    }
    static std::string reportWithNoCache(const std::string& capture) {
        ::setenv("TIDEMARK_CACHE_SIZE", "0", 1);
        const auto session = load(capture);
        ::unsetenv("TIDEMARK_CACHE_SIZE");
        EXPECT_EQ(session->capture()->storedIn, nullptr);
        return reportOf(*session);
    }
    static void flipByte(const fs::path& file, std::streamoff place) {
        std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
        const int byte = stream.seekg(place).get();
        stream.seekp(place).put(static_cast<char>(byte ^ 0x10));
    }
};

TEST_F(StoredIndexTest, ALaterReaderUsesTheIndexAndFindingsOfTheFirst) {
    const std::string path = writeRandom("a.tide", 1);
    const std::string expected = reportWithNoCache(path);
    EXPECT_EQ(reportOf(*load(path)), expected);
    const fs::path index = linkTo(entryOf(path) / "index");
    const fs::path findings = linkTo(entryOf(path) / "findings");
    const protocol::Bytes before = sandbox.read(path);

    EXPECT_EQ(reportOf(*load(path)), expected);
    EXPECT_TRUE(fs::equivalent(index, entryOf(path) / "index"));
    EXPECT_TRUE(fs::equivalent(findings, entryOf(path) / "findings"));
    EXPECT_EQ(sandbox.read(path), before);
    EXPECT_EQ(fs::status(entryOf(path).parent_path()).permissions(), fs::perms::owner_all);
}

TEST_F(StoredIndexTest, ItsTablesStayReadableOnceTheirMemoryIsGivenBack) {
    const std::string path = writeRandom("a.tide", 1);
    const auto session = load(path);
    fs::remove_all(entryOf(path));
    server::releaseTables(*session->capture());
    EXPECT_EQ(reportOf(*session), reportWithNoCache(path));
}

TEST_F(StoredIndexTest, ADamagedOneIsBuiltAgain) {
    const std::string path = writeRandom("a.tide", 2);
    const std::string expected = reportOf(*load(path));
    for (const char* name : {"index", "findings"}) {
        const fs::path file = entryOf(path) / name;
        const auto size = static_cast<std::streamoff>(fs::file_size(file));
        const std::vector<std::function<void()>> damages{[&] { flipByte(file, 0); },
                                                         [&] { flipByte(file, size / 2); },
                                                         [&] { flipByte(file, size - 1); },
                                                         [&] { fs::resize_file(file, 0); },
                                                         [&] { fs::resize_file(file, size / 2); },
                                                         [&] { fs::resize_file(file, size + 1); }};
        for (const auto& damage : damages) {
            damage();
            const fs::path damaged = linkTo(file);
            EXPECT_EQ(reportOf(*load(path)), expected);
            EXPECT_FALSE(fs::equivalent(damaged, file));
        }
    }
}

TEST_F(StoredIndexTest, AChangeToTheCaptureIsSeenThoughItsSizeAndTimeStay) {
    const std::string path = writeRandom("a.tide", 3);
    const std::string whole = reportOf(*load(path));
    const fs::file_time_type written = fs::last_write_time(path);
    flipByte(path, static_cast<std::streamoff>(fs::file_size(path) / 2));
    fs::last_write_time(path, written);
    EXPECT_NE(reportOf(*load(path)), whole);
    EXPECT_EQ(reportOf(*load(path)), reportWithNoCache(path));
}

TEST_F(StoredIndexTest, ABinaryThatTurnsUpLaterGivesItsNames) {
    const std::string path = writeUnnamed();
    fs::rename(sample.module.path, sandbox / "away");
    EXPECT_THAT(reportOf(*load(path)), Not(HasSubstr(kName)));
    const fs::path index = linkTo(entryOf(path) / "index");
    EXPECT_THAT(load(path)->status().warnings, ElementsAre(HasSubstr(sample.module.path)));
    EXPECT_TRUE(fs::equivalent(index, entryOf(path) / "index"));

    fs::rename(sandbox / "away", sample.module.path);
    EXPECT_THAT(reportOf(*load(path)), HasSubstr(kName));
}

TEST_F(StoredIndexTest, ItKeepsTheNamesOfAReadOnlyCapture) {
    const std::string path = writeUnnamed();
    fs::permissions(path, fs::perms::owner_read);
    const std::string named = reportOf(*load(path));
    EXPECT_THAT(named, HasSubstr(kName));
    fs::remove(sample.module.path);
    load(path)->save(sandbox / "saved.tide");
    EXPECT_EQ(reportOf(*load(sandbox / "saved.tide")), named);
}

TEST_F(StoredIndexTest, AReadOnlyCaptureGetsTheLinesOfABinaryThatIsNoLongerStripped) {
    const std::string path = writeUnnamed();
    fs::permissions(path, fs::perms::owner_read);
    fs::copy_file(sample.module.path, sandbox / "whole");
    ASSERT_EQ(std::system(("strip -g " + sample.module.path).c_str()), 0);
    EXPECT_THAT(reportOf(*load(path)), Not(HasSubstr(kName)));
    fs::rename(sandbox / "whole", sample.module.path);
    EXPECT_THAT(reportOf(*load(path)), HasSubstr(kName));
}

TEST_F(StoredIndexTest, FindingsNeverPushOutTheirOwnIndex) {
    const std::string path = writeRandom("a.tide", 1);
    load(path);
    ::setenv("TIDEMARK_CACHE_SIZE",
             std::to_string(fs::file_size(entryOf(path) / "index") + path.size() + 1).c_str(), 1);
    reportOf(*load(path));
    EXPECT_TRUE(fs::exists(entryOf(path) / "index"));
    EXPECT_FALSE(fs::exists(entryOf(path) / "findings"));
}

TEST_F(StoredIndexTest, ACrashWhileSymbolsAreAppendedDamagesNothing) {
    const std::string path = writeUnnamed();
    const std::size_t unnamedBytes = fs::file_size(path);
    const std::string expected = reportOf(*load(path));
    const protocol::Bytes named = sandbox.read(path);
    ASSERT_GT(named.size(), unnamedBytes);
    for (std::size_t written = unnamedBytes + 1; written < named.size(); written += 13) {
        protocol::Bytes torn(named.data(), named.data() + written);
        if (written % 2 == 0) torn.resize(named.size());  // a power cut can leave zeros
        EXPECT_EQ(reportOf(*load(sandbox.write("torn.tide", torn))), expected) << written;
        EXPECT_EQ(reportWithNoCache(sandbox / "torn.tide"), expected) << written;
    }
}

TEST_F(StoredIndexTest, ACacheThatCannotBeWrittenIsNoObstacle) {
    const std::string path = writeRandom("a.tide", 4);
    sandbox.write("cache", {});
    EXPECT_EQ(reportOf(*load(path)), reportWithNoCache(path));
}

TEST_F(StoredIndexTest, TheCacheDropsWhatWasUsedLongestAgoAndWhatHasLostItsCapture) {
    std::map<char, std::string> paths;
    for (const char name : {'a', 'b', 'c', 'd'}) paths[name] = writeRandom({name}, 5);
    load(paths['a']);
    const std::uint64_t bytes = fs::file_size(entryOf(paths['a']) / "index");
    ::setenv("TIDEMARK_CACHE_SIZE", std::to_string(bytes * 5 / 2).c_str(), 1);
    load(paths['b']);
    for (const char name : {'a', 'b'})
        fs::last_write_time(entryOf(paths[name]),
                            fs::file_time_type::clock::now() - std::chrono::hours(1));
    load(paths['a']);
    load(paths['c']);
    EXPECT_TRUE(fs::exists(entryOf(paths['a'])));
    EXPECT_FALSE(fs::exists(entryOf(paths['b'])));

    const fs::path orphan = entryOf(paths['c']);
    fs::remove(paths['c']);
    load(paths['d']);
    EXPECT_FALSE(fs::exists(orphan));
    EXPECT_TRUE(fs::exists(entryOf(paths['a'])));

    ::setenv("TIDEMARK_CACHE_SIZE", std::to_string(bytes / 2).c_str(), 1);
    EXPECT_EQ(load(paths['b'])->capture()->storedIn, nullptr);
    EXPECT_FALSE(fs::exists(entryOf(paths['b']) / "index"));
    EXPECT_FALSE(fs::exists(entryOf(paths['a'])));
}

}  // namespace
}  // namespace tidemark::test
