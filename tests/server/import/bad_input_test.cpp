// Files as people save them, and files that are damaged.
#include <random>

#include "imports.hpp"
#include "server/base/error.hpp"
#include "server/source/import/import.hpp"
#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::test {
namespace {

using namespace std::string_literals;
namespace importing = server::importing;

const std::string kTimeline = "timestamp_ms,event,size_bytes,source\n";
const std::string kRmm = "Thread,Time,Action,Pointer,Size,Stream\n";

TEST_F(ImportTest, ReadsATableHoweverItWasSaved) {
    const std::string clean = kTimeline + "1.5,alloc,2000,é\n2,alloc,30,b\n3,dealloc,30,b\n";
    write(clean, "clean");
    for (const std::string& saved : {
             clean,
             "\xef\xbb\xbf" + clean,
             "Memory, as of today\n\nsep=,\n" + clean + ",,,\n \n",
             "```csv\n" + clean + "```\n",
             shell("iconv -f UTF-8 -t UTF-16 clean"),
             shell("iconv -f UTF-8 -t UTF-16 clean | gzip"),
             shell("sed 's/$/\\r/' clean"),
             shell("tr '\\n' '\\r' < clean"),
             shell("tr , '\\t' < clean"),
             shell("tr ,. ';,' < clean"),
             shell("tr ,. '\\t,' < clean"),
             shell("sed 's/2000/2 000/' clean"),
             shell("sed 's/2000/\"2,000.0\"/' clean"),
             shell("sed 's/,/ , /g; s/$/,/' clean"),
             shell("sed 's/2000/2\u202f000/; s/,/\u00a0,\u3000/g; s/é/\"é\"\u00a0/' clean") +
                 "\u00a0\n",
             "\"Source\",Size (bytes),Notes,Event,Timestamp ms\n\"é\",2.0e3,x,ALLOC,1.5\n\n"
             "b,30.0,,Alloc,2\nb,30,,dealloc,3"s,
         }) {
        const Replay replay = open(write(saved));
        EXPECT_EQ(figuresOf("default"), (Figures{2, 1, 2030, 1, 2000})) << saved;
        EXPECT_EQ(std::tie(replay.live.at(1).label, replay.live.at(1).start),
                  std::tuple("é", 1'500'000))
            << saved;
    }
}

TEST_F(ImportTest, NamesThePlaceAndTheCauseOfAFault) {
    const std::string alloc = R"({"type":"alloc","id":1,"size":8})"
                              "\n";
    write("v 10400 3\n" + std::string(100'000, '\n'), "long");
    const std::vector<std::pair<std::string, std::string>> cases{
        {"hello\n", "matches no format that can be imported"},
        {" \n", "is empty"},
        {"PK\x03\x04", "it is packed with zip; unpack it first"},
        {kTimeline + std::string(20'000, ','), "line 2: the row is past the limit of 16384 cells"},
        {"timestamp_ms,event,source\n",
         "line 1: this looks like a timeline-csv export, but the column 'size_bytes' is missing"},
        {kTimeline + "1,alloc,8,\"a\nb\"\n1,alloc,x,a\n", "line 4: size_bytes is 'x'"},
        {kTimeline + "1,alloc,-8,a\n", "line 2: size_bytes is '-8'"},
        {kTimeline + "1,alloc,256.000,a\n", "no thousands mark"},
        {kTimeline + "1,alloc,1,234,a\n", "line 2: the row has 5 cells"},
        {kTimeline + "1.76475E+12,alloc,8,a\n", "a spreadsheet has rounded it"},
        {kTimeline + "1,alloc,8,\"a\n\n", "line 2: a cell has no closing quote"},
        {kTimeline + "1,grow,8,a\n", "line 2: event is 'grow'"},
        {kRmm + "1,10:00:00.1,allocate,0x10,25", "line 2: the row is cut short"},
        {kRmm + "1,21:32.7,allocate,0x10,256,0\n", "line 2: Time is '21:32.7'"},
        {alloc + "\n{\"type\":\"free\",\n", "line 3: the JSON is cut short"},
        {alloc + "{\"type\":\"free\" \"id\":1}\n",
         "line 2: '{\"type\":\"free\" \"id\":1}' is not valid JSON"},
        {alloc + alloc, "line 2: a live block already has the id 1"},
        {alloc + R"({"type":"keep","size":8})", "line 2: what is kept must follow the free"},
        {R"({"type":"alloc"})", "line 1: 'size' is missing"},
        {R"({"type":"alloc","size":1,"site":4})", "site 4 has not been defined"},
        {R"({"type":"zone","name":"z","duration":-1})", "a duration is negative"},
        {R"({"type":"snapshot","device":-1})", "'device' is negative"},
        {R"({"type":"aloc"})", "'aloc' is no type of record"},
        {R"({"type":"process","format":2})", "needs a newer Tidemark"},
        {"{\"type\":" + std::string(999, '[') + std::string(999, ']') + "}", "limit of 64 levels"},
        {"{\"traceEvents\":[\n{\"ph\":\"M\"},\n{\"ph\":\"i\",\"name\":\"[memory]\",\"ts\":1}]}",
         "line 3: 'Bytes' is missing"},
        {"{\"traceEvents\":[\n{\"ph\":\"M\"}", "line 2: the JSON is cut short"},
        {"v 10400 3\n+ 5\n", "line 2: allocation 5 has not been defined"},
        {"v 10400 3\nt 0 1\n", "line 2: trace 1 has not been defined"},
        {"v 10400 3\nx 4 /app\n", "heaptrack --interpret"},
        {"v 20000 9\n", "format 9"},
        {shell("gzip < long | head -c 60"), "gzip data is cut short at byte 60"},
        {shell("gzip < long | head -c -8; printf 12345678"), "gzip data is damaged at byte"},
        {"\x28\xb5\x2f\xfd\x04", "zstd data is cut short"},
        {"SQLite format 3\0 and no more"s, "SQLite cannot read it"},
        {"\x80\x04}(\x8c\x08segm", "byte 4: the pickle is cut short"},
        {"\x80\x04\x8d\xff\xff\xff\xff\xff\xff\xff\x7f", "bytes is past the limit of 64 MiB"},
        {"\x80\x04h\x05.", "memo 5 was never set"},
        {"\x80\x04" + std::string(2000, '('), "limit of 1024 levels"},
        {"\x80\x04K\x01.", "not a PyTorch memory snapshot"},
    };
    for (const auto& [contents, cause] : cases)
        EXPECT_THAT(faultOf(write(contents)), HasSubstr(cause));
}

TEST_F(ImportTest, NeverRunsWhatAPickleNames) {
    for (const int protocol : {2, 5}) {
        const std::string file = pickled(R"(import os
class Touch:
    def __reduce__(self): return os.system, ('touch ran',)
value = dict(segments=[Touch()]))",
                                         protocol);
        EXPECT_THAT(faultOf(file), HasSubstr("'posix.system', which is never run"));
    }
    EXPECT_THAT(sandbox.files(), ElementsAre("made", "make.py"));
}

TEST_F(ImportTest, BoundsWhatAPickleCanCost) {
    const std::string deep =
        "\x80\x04" + std::string(500'000, ']') + std::string(499'999, 'a') + ".";
    EXPECT_THAT(faultOf(write(deep)), HasSubstr("not a PyTorch memory snapshot"));
    EXPECT_THAT(faultOf(pickled("value = dict(device_traces=[[dict(action='x')] * 5000] * 5000)")),
                HasSubstr("over and over"));
    EXPECT_THAT(faultOf(pickled("value = dict(device_traces=[[dict.fromkeys(range(2000))] * 9])")),
                HasSubstr("limit of 1024 keys"));
    EXPECT_THAT(faultOf(pickled("value = [dict(address=1, total_size='0' * 2000)]")),
                HasSubstr("'total_size' is past the limit of 1024 bytes"));
    EXPECT_THAT(faultOf(write("\x80\x04" + std::string(3'000'000, ']'))),
                HasSubstr("MiB of memory"));
}

TEST_F(ImportTest, RefusesADecompressionBombButNotATightLoop) {
    shell("head -c 80000000 /dev/zero | gzip -9 > once; gzip < once > twice");
    for (const char* name : {"once", "twice"})
        EXPECT_THAT(faultOf(sandbox / name), HasSubstr("unpacks to over 500 times its size"));

    write(R"(import gzip
loop = b'+ %0999d\n- %0999d\n' % (0, 0) * 20000
open('loop', 'wb').write(gzip.compress(gzip.compress(b'v 10400 3\na 8 0\n' + loop))))",
          "make.py");
    shell("python3 make.py");
    open(sandbox / "loop");
    EXPECT_EQ(figuresOf("malloc"), (Figures{20'000, 20'000, 8, 0, 0}));
}

TEST_F(ImportTest, RunsNothingThatADatabaseHolds) {
    const std::string columns = R"("Event Type", "Process Id", "Device Id", Ptr, Attr, Event)";
    write(
        "CREATE VIEW memscope_dump AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) "
        "SELECT * FROM n;",
        "view.sql");
    write("CREATE TABLE memscope_dump (" + columns + ", x AS (zeroblob(1e7)));", "computed.sql");
    // A default is stored once, and given for every row.
    write("CREATE TABLE memscope_dump (" + columns + R"sql( DEFAULT x, "Timestamp(ns)" DEFAULT 1);
        INSERT INTO memscope_dump (Ptr) SELECT value FROM generate_series(1, 9999);
        ALTER TABLE memscope_dump ADD y DEFAULT )sql" +
              std::string(50'000, 'y'),
          "default.sql");
    shell("for name in view computed default; do sqlite3 $name < $name.sql; done");
    EXPECT_THAT(faultOf(sandbox / "view"), HasSubstr("has no table 'memscope_dump'"));
    EXPECT_THAT(faultOf(sandbox / "computed"), HasSubstr("has a computed column"));
    EXPECT_THAT(faultOf(sandbox / "default"), HasSubstr("reads as over 64 times its size"));
}

TEST_F(ImportTest, RefusesMoreOpenZonesThanACaptureCanHold) {
    std::string trace = "[";
    for (int thread = 0; thread <= 8192; ++thread)
        trace += R"({"ph":"X","ts":1,"dur":9,"tid":)" + std::to_string(thread) + "},";
    EXPECT_THAT(faultOf(write(trace + "]")), HasSubstr("limit of 8192 threads"));
}

TEST_F(ImportTest, MakesASoundCaptureOrNoneOfAnyDamagedFile) {
    const std::vector<std::string> files{
        testing::readFile(pickled(R"(
block = dict(size=9, state='active_allocated', frames=[dict(name='f', filename='a.py', line=1)])
value = dict(segments=[dict(address=99999, total_size=99, blocks=[block])], device_traces=[[
    dict(action=a, addr=99999, size=9, time_us=5) for a in ('segment_alloc', 'alloc', 'oom')]]))")),
        "v 10400 3\ns 1 f\ni 1 1 1 1 1\nt 1 0\na 8 1\n+ 0\nc 5\nR 1\n- 0\n",
        std::string(
            R"({"traceEvents":[{"ph":"X","name":"a","ts":1,"dur":9},{"ph":"X","cat":"kernel","ts":2,"dur":19},)"
            R"({"ph":"i","name":"[memory]","ts":3,"args":{"Addr":1,"Bytes":-8,"Total Allocated":18}}]})"),
        std::string(
            R"({"type":"site","id":1,"weight":11}{"type":"alloc","site":1,"id":1,"size":18,"time":100})"
            R"({"type":"free","id":1}{"type":"keep","weight":11,"size":11}{"type":"zone","name":"z"})"),
        kRmm + "1,10:00:00.1,allocate,0x10,256,0\n1,10:00:00.2,free,0x10,256,0\n",
    };
    std::mt19937 random(5);
    for (int round = 0; round < 500; ++round) {
        std::string damaged = files[round % files.size()];
        const std::size_t at = random() % damaged.size();
        damaged[at] = round % 2 == 0 ? static_cast<char>(random()) : "0129-"[random() % 5];
        session = server::Session::open(write(damaged));
        session->wait();
        if (session->capture())
            EXPECT_THAT(overview().gaps, IsEmpty()) << damaged;
        else
            EXPECT_THAT(session->status().message, HasSubstr(sandbox / "input")) << damaged;
    }
}

TEST(Words, ReadsNumbersExactly) {
    EXPECT_EQ(importing::parseScaled("1752215573960377.123", 3, ""), 1752215573960377123);
    EXPECT_EQ(importing::parseScaled("-1.25e-3", 5, ""), -125);
    EXPECT_EQ(importing::parseScaled(".0005", 3, ""), 1);
    EXPECT_EQ(importing::parseScaled("5e-9", 3, ""), 0);
    EXPECT_EQ(importing::parseCount("18446744073709551615", ""), ~std::uint64_t{0});
    for (const char* text :
         {"18446744073709551616", "1.5", "-1", "", ".", "1e", "0x", "1.2.3", "nan"})
        EXPECT_THROW(importing::parseCount(text, ""), importing::Fault) << text;
}

TEST_F(ImportTest, LeavesNoHalfWrittenOutputAndDestroysNothing) {
    write(kTimeline + "1,alloc,8,a\n", "good.csv");
    write(kTimeline + "1,alloc,8,a\n2,alloc\n", "bad.csv");
    write("precious", "old.tide");
    const auto import = [&](const std::string& from, const std::string& to) {
        return testing::run({TIDEMARK_COMMAND, "import", sandbox / from, "-o", sandbox / to});
    };
    std::filesystem::create_symlink("good.csv", sandbox / "link");
    EXPECT_THAT(import("bad.csv", "old.tide").err, HasSubstr("bad.csv, line 3"));
    EXPECT_EQ(import("bad.csv", "new.tide").status, 2);
    EXPECT_THAT(import("good.csv", "link").err, HasSubstr("the file that is being read"));
    EXPECT_EQ(shell("ls -A; cat old.tide"), "adverts\nbad.csv\ngood.csv\nlink\nold.tide\nprecious");

    EXPECT_EQ(import("good.csv", "old.tide").status, 0);
    EXPECT_EQ(Replay(testing::readFile(sandbox / "old.tide")).liveBytes, 8U);
    open(sandbox / "good.csv");
    EXPECT_THROW(session->save(sandbox / "good.csv"), server::Error);
    EXPECT_EQ(shell("cat good.csv"), kTimeline + "1,alloc,8,a\n");
}

TEST_F(ImportTest, ShowsProgressAndCanBeCancelled) {
    const server::File input =
        server::File::openToRead(write("v 10400 3\n" + std::string(4 << 20, '\n')));
    server::File output = server::File::makeScratch();
    std::stop_source stop;
    double reached = 0;
    const auto stopHalfway = [&](double share) {
        if ((reached = share) > 0.5) stop.request_stop();
    };
    EXPECT_THROW(server::importFile(input, output, {stop.get_token(), stopHalfway}),
                 server::Cancelled);
    EXPECT_THAT(reached, ::testing::AllOf(::testing::Gt(0.5), ::testing::Lt(0.7)));
}

}  // namespace
}  // namespace tidemark::test
