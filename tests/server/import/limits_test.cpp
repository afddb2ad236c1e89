// Totals that would wrap, and what the messages about limits say.
#include "imports.hpp"

namespace tidemark::test {
namespace {

// 32,768 of these make 2^63.
const std::string kLargestBlock = "281474976710656";

std::string repeated(int times, const std::string& text) {
    std::string all;
    for (int time = 0; time < times; ++time) all += text;
    return all;
}

TEST_F(ImportTest, RefusesBlocksThatAddUpPastATotal) {
    const std::string size = kLargestBlock;
    const std::vector<std::pair<std::string, std::string>> files{
        {"", R"({"type":"alloc","id":1,"size":)" + size + R"(}{"type":"free","id":1})"},
        {"timestamp_ms,event,size_bytes\n", "1,alloc," + size + "\n"},
        {"event,time_ns,size,pool\n", "alloc,1," + size + ",p\n"},
        {"Time,Action,Pointer,Size\n",
         "10:00:00,allocate,0x10," + size + "\n10:00:00,free,0x10,1\n"},
        {"v 10400 3\na 1000000000000 0\n", "+ 0\n"},
        {"Event,Event Type,Timestamp(ns),Process Id,Device Id,Ptr,Attr\n",
         "MALLOC,HAL,1,1,0,16,{size:" + size + "}\n"},
        {"heap_v2/1\n", "@ 0x1\nt*: 1: " + size + " [0: 0]\n"},
        {"heap_v2/1\n", "@ 0x1\nt*: 0: 0 [1: " + size + "]\n"},
        {"[", "[1,2," + size + ",0],"},
        {"[", R"({"ph":"i","name":"[memory]","ts":1,"args":{"Bytes":)" + size + "}},"},
    };
    for (const auto& [head, block] : files) {
        const std::string tail = head == "[" ? "]" : "";
        EXPECT_THAT(faultOf(write(head + repeated(32768, block).append(tail))),
                    HasSubstr("add up to more than 2^63-1, which is the limit for a total"))
            << block;
    }
    open(write(files[1].first + repeated(32767, files[1].second)));
    EXPECT_EQ(overview().total.peakBytes, (std::uint64_t{1} << 63) - (std::uint64_t{1} << 48));
}

TEST_F(ImportTest, RefusesABlockPastTheLimit) {
    const std::string size = "281474976710657";
    const auto limit = HasSubstr("256 TiB");
    for (const std::string& file : std::vector<std::string>{
             R"({"type":"alloc","size":)" + size + "}",
             "timestamp_ms,event,size_bytes\n1,alloc," + size + "\n",
             "event,time_ns,size,pool\nalloc,1," + size + ",p\n",
             "Time,Action,Pointer,Size\n10:00:00,allocate,0x10," + size + "\n",
             "v 10400 3\na 1000000000001 0\n+ 0\n",
             "Event,Event Type,Timestamp(ns),Process Id,Device Id,Ptr,Attr\n"
             "MALLOC,HAL,1,1,0,16,{size:" +
                 size + "}\n",
             "heap_v2/1\n@ 0x1\nt*: 1: " + size + " [0: 0]\n", "[[1,2," + size + ",0]]",
             R"([{"ph":"i","name":"[memory]","ts":1,"args":{"Bytes":)" + size + "}}]"})
        EXPECT_THAT(faultOf(write(file)), limit) << file;
    EXPECT_THAT(faultOf(pickled("value = [dict(address=4096, total_size=2**50)]")), limit);
}

// The export of a capture whose program reported a size past the limit.
TEST_F(ImportTest, ABlockOfImpossibleSizeFailsTheLimitsThatItCouldBreak) {
    const std::string start = R"({"type":"alloc","pool":"sound","address":4096,"size":8}
{"type":"alloc","pool":"odd","address":8192,"size":8,"stack":["kept"]}
{"type":"alloc","pool":"odd","address":16384,"size":0,"stack":["huge"]}
{"type":"anomaly","kind":"impossible_size","pool":"odd","address":16384,"stack":["huge"],"count":1}
)";
    const std::string end = R"({"type":"end","time":1e9})";
    write(start + end, "kept");
    write(start + R"({"type":"free","pool":"odd","address":16384})" + "\n" + end, "freed");
    answerTo("export kept --format jsonl -o again");
    const auto doubted = [&](const std::string& arguments) {
        return answerTo("check " + arguments +
                        " --max-peak 1G --max-leaked 1G --max-unfreed 1G --json | jq -cj "
                        "'[.passed, (.doubts[] | .kind + \" \" + .about)]'");
    };
    const std::string all =
        R"([false,"impossible_size peak","impossible_size leaked","impossible_size unfreed"])";
    EXPECT_EQ(doubted("kept"), all);
    EXPECT_EQ(doubted("again"), all);
    EXPECT_EQ(doubted("kept --pool odd"), all);
    EXPECT_EQ(doubted("freed"), R"([false,"impossible_size peak"])");
    EXPECT_EQ(doubted("kept --pool sound"), "[true]");
}

TEST_F(ImportTest, RefusesOtherFiguresThatAddUpPastATotal) {
    const std::string half = "4611686018427387904";
    for (const auto& [record, cause] : std::vector<std::pair<std::string, std::string>>{
             {R"({"type":"loss","events":)" + half + "}", "its lost events"},
             {R"({"type":"uncounted","paused_frees":)" + half + "}", "its uncounted events"},
             {R"({"type":"anomaly","kind":"unmatched_free","count":)" + half + "}", "anomalies"},
             {R"({"type":"zone","name":"z","allocated_bytes":)" + half + "}", "bytes of its zones"},
             {R"({"type":"zone","name":"z","duration":1e18})", "nanoseconds of its zones"},
             {R"({"type":"wait","duration":1e18})", "nanoseconds of its waits"},
             {R"({"type":"copy","bytes":)" + half + "}", "bytes of its GPU work"}})
        EXPECT_THAT(faultOf(write(repeated(16, record))),
                    HasSubstr(cause + " add up to more than"));
    EXPECT_THAT(faultOf(pickled("value = [dict(address=n, total_size=2**63, is_expandable=True) "
                                "for n in (1, 2)]")),
                HasSubstr("the sizes of its segments add up to more than"));
}

TEST_F(ImportTest, NamesTheLimitOnLayersOfCompression) {
    write("timestamp_ms,event,size_bytes\n1,alloc,8\n", "plain");
    shell("iconv -t UTF-16 plain | gzip | zstd | gzip > three; gzip < three > four");
    EXPECT_EQ(open(sandbox / "three").liveBytes, 8U);
    EXPECT_THAT(faultOf(sandbox / "four"), HasSubstr("past the limit of 3 layers of gzip or zstd"));
}

}  // namespace
}  // namespace tidemark::test
