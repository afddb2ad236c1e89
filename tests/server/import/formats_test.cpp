// Small files of each format, whose answers can be worked out by eye.
#include "imports.hpp"

namespace tidemark::test {
namespace {

using protocol::AnomalyKind;

class SnapshotTest : public ImportTest {
protected:
    Replay openSnapshot(const std::string& fields, int protocol = 4) {
        return open(pickled(R"(
frames = [dict(name='malloc()', filename='??', line=0), dict(name='step', filename='a.py', line=7)]
def entry(action, addr, size, time, **more):
    return dict(action=action, addr=BASE + addr, size=size, stream=0, time_us=T + time, frames=frames) | more
def block(size, asked=0):
    return dict(size=size, requested_size=asked, frames=frames, state='active_allocated' if asked else 'inactive')
def segment(addr, *blocks, **more):
    return dict(device=0, address=BASE + addr, total_size=sum(b['size'] for b in blocks), stream=0,
                segment_pool_id=(0, 0), blocks=list(blocks)) | more
BASE, T = 2**63, 1_700_000_000_000_000
value = dict()" + fields + ")",
                            protocol));
    }
};

TEST_F(SnapshotTest, WorksOutWhatCameBeforeTheHistoryInEveryProtocol) {
    for (const int protocol : {2, 3, 4, 5}) {
        const Replay replay = openSnapshot(R"(
            segments=[segment(0, block(512, 100), block(1536)), segment(4096, block(4096, 4000))],
            device_traces=[[entry('free_requested', 512, 300, 0), entry('free_completed', 512, 300, 1),
                entry('segment_alloc', 4096, 4096, 2), entry('alloc', 4096, 4000, 3, stream=9),
                entry('oom', 0, 10**6, 4, device_free=77), entry('teleport', 0, 0, 5)]],
            external_annotations=[dict(name='fwd', stage='START', device=0, time_us=T + 1),
                                  dict(name='fwd', stage='END', device=0, time_us=T + 9)],
            allocator_settings=dict(ratio=0.5, limit=-1, on=True, huge=10**30))",
                                           protocol);
        EXPECT_EQ(figuresOf("torch:cuda:0"), (Figures{1, 1, 4100, 2, 4100}));
        EXPECT_EQ(figuresOf("cuda:0"), (Figures{1, 0, 6144, 2, 6144}));
        EXPECT_EQ(overview().total.peakBytes, 6144U);
        EXPECT_EQ(pool("torch:cuda:0").reserved->bytes, 6144U);
        EXPECT_EQ(replay.anomalyCount(), 0U);
        const Replay::Block& last = replay.live.rbegin()->second;
        EXPECT_EQ(std::tie(last.zone, last.stream, last.nested), std::tuple("fwd", 9U, true));
        EXPECT_THAT(framesOf(last.stack), ElementsAre("malloc()", "step a.py:7"));
        const protocol::OutOfMemory& failure = replay.timeline.failures.at(0);
        EXPECT_EQ(std::tie(failure.bytes, failure.deviceFreeBytes, failure.liveBytes),
                  std::tuple(1000000U, 77U, 4100U));
        EXPECT_THAT(notices(), HasSubstr("action 'teleport': 1."));
    }
}

TEST_F(SnapshotTest, FollowsExpandableSegmentsAndOldLayouts) {
    openSnapshot(R"(
        segments=[segment(0, dict(size=3000, state='active_allocated',
                                  history=[dict(real_size=2500, frames=frames)]), is_expandable=True)],
        device_traces=[[entry('segment_map', 0, 2000, 0, time_us=None), entry('segment_map', 2000, 2000, 0),
            entry('alloc', 0, 2500, 0), entry('alloc', 3000, 900, 0),
            entry('free_completed', 3000, 900, 0), entry('segment_unmap', 3000, 1000, 0)]])");
    EXPECT_EQ(figuresOf("torch:cuda:0"), (Figures{2, 1, 3400, 1, 2500}));
    EXPECT_EQ(pool("torch:cuda:0").reserved->peakBytes, 4000U);
    EXPECT_EQ(pool("torch:cuda:0").reserved->bytes, 3000U);
    EXPECT_THAT(notices(), AllOf(HasSubstr("no usable time"), HasSubstr("end at free_completed")));
}

TEST_F(SnapshotTest, EndsOnTheFinalStateWhenTheHistoryStopsEarly) {
    openSnapshot(R"(segments=[segment(0, block(512), block(512, 20), device=1)],
        device_traces=[[], [entry('alloc', 0, 10, 0), entry('alloc', 512, 30, 1),
                            entry('free_requested', 512, 30, 2)]])");
    EXPECT_EQ(figuresOf("torch:cuda:1"), (Figures{3, 2, 40, 1, 20}));
    EXPECT_THAT(notices(), AllOf(HasSubstr("Frees that the history lacks"),
                                 HasSubstr("Allocations that the history lacks")));
}

TEST_F(SnapshotTest, KeepsADeepStackWhole) {
    const Replay replay = openSnapshot(
        "segments=[segment(0, block(8, 8) | dict(frames=frames[:1] * 4000 + frames[1:]))]");
    const std::vector<std::string> frames = framesOf(replay.live.rbegin()->second.stack);
    EXPECT_EQ(frames.size(), 4001U);
    EXPECT_EQ(frames.back(), "step a.py:7");
}

TEST_F(ImportTest, ReadsATraceThatIsOutOfOrder) {
    const Replay replay = open(write(R"json({"distributedInfo": {"rank": 3}, "traceEvents": [
{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":1700000000000050.001,"dur":5.5,
 "args":{"device":1,"stream":7,"correlation":5,"blocks per SM":inf,"grid":[2,3,4]}},
{"ph":"i","name":"[memory]","pid":1,"tid":"2","ts":1700000000000040,"args":{"Device Type":1,"Device Id":1,
 "Addr":100000,"Bytes":-512,"Total Allocated":1512,"Total Reserved":8192}},
{"ph":"i","name":"[memory]","pid":1,"tid":2,"ts":1700000000000020,"args":{"Device Type":1,"Device Id":1,
 "Addr":200000,"Bytes":1024,"Total Allocated":2024,"Total Reserved":8192}},
{"ph":"i","name":"[OutOfMemory]","pid":1,"tid":2,"ts":1700000000000045,"args":{"Device Type":1,"Device Id":1,
 "Bytes":99999,"Total Allocated":1512,"Total Reserved":8192}},
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":1,"tid":2,"ts":1700000000000025,"dur":1,"args":{"correlation":5}},
{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":2,"ts":1700000000000010,"dur":20},
{"ph":"X","cat":"python_function","name":"nn.Module: Net_0","pid":1,"tid":2,"ts":1700000000000005,"dur":30},
{"ph":"X","cat":"python_function","name":"a (1).py(3): main","pid":1,"tid":2,"ts":1700000000000000,"dur":50},
{"ph":"X","cat":"user_annotation","name":"ProfilerStep#4","pid":1,"tid":2,"ts":1700000000000001,"dur":60}
]})json"));
    EXPECT_EQ(figuresOf("torch:cuda:1"), (Figures{1, 0, 1024, 1, 1024}));
    EXPECT_EQ(figuresOf("earlier:torch:cuda:1"), (Figures{0, 1, 1000, 1, 488}));
    EXPECT_EQ(overview().total.peakBytes, 2024U);
    EXPECT_EQ(replay.process.rank, 3);
    const Replay::Block& block = replay.live.rbegin()->second;
    EXPECT_EQ(std::tie(block.zone, block.owner), std::tuple("aten::mm", "Net_0"));
    EXPECT_THAT(framesOf(block.stack),
                ElementsAre("aten::mm", "nn.Module: Net_0", "main a (1).py:3"));
    const protocol::GpuWork& kernel = replay.gpuWork.at(0);
    EXPECT_EQ(std::tie(kernel.start, kernel.duration, kernel.grid.z, kernel.launch.time),
              std::tuple(50001, 5500, 4U, 25000));
    EXPECT_EQ(replay.texts.at(kernel.launch.zone), "aten::mm");
    EXPECT_EQ(replay.timeline.steps.at(0).time, 61000);
    EXPECT_EQ(replay.timeline.zones.at(1).allocatedBytes, 1024U);
    EXPECT_EQ(replay.timeline.failures.at(0).bytes, 99999U);
}

TEST_F(ImportTest, KnowsATracesIdsHoweverTheyAreSpelled) {
    const Replay replay = open(write(R"([
        {"ph":"M","name":"process_name","pid":7,"args":{"name":"train"}},
        {"ph":"X","cat":"cpu_op","name":"op","pid":7.0,"tid":2.0,"ts":1,"dur":9},
        {"ph":"i","name":"[memory]","pid":7,"tid":2,"ts":2,"args":{"Bytes":8}},
        {"ph":"i","name":"[memory]","pid":"7","tid":"2.0","ts":3,"args":{"Bytes":8}},
        {"ph":"i","name":"[memory]","pid":7,"tid":2.5,"ts":4,"args":{"Bytes":8}}])"));
    EXPECT_EQ(std::tie(replay.process.pid, replay.process.name), std::tuple(7U, "train"));
    EXPECT_EQ(std::tie(replay.live.at(1).zone, replay.live.at(2).zone, replay.live.at(3).zone),
              std::tuple("op", "op", ""));
}

TEST_F(ImportTest, PairsTheOldestTracesBySize) {
    open(write(R"([{"ph":"i","name":"[memory]","ts":1,"args":{"Bytes":8}},
        {"ph":"i","name":"[memory]","ts":2,"args":{"Bytes":16}},
        {"ph":"i","name":"[memory]","ts":3,"args":{"Bytes":-8}},
        {"ph":"i","name":"[memory]","ts":4,"args":{"Bytes":-8}}])"));
    EXPECT_EQ(figuresOf("torch:cpu"), (Figures{2, 1, 24, 1, 16}));
    EXPECT_EQ(unmatchedFrees(), 1U);
}

TEST_F(ImportTest, ReadsHeaptrackPlainOrCompressed) {
    const std::string start =
        "v 10400 3\nX /bin/app -x\ns 4 /app\ns 7 a b(c) \ns 3 a.c\ns 4 main\n"
        "i 1000 1 2 3 a 4 3 14\ni 2000 1\nt 2 0\nt 1 1\na 40 2\na 8 0\n"
        "+ 0\nc a\n+ 0\n+ 1\n- 0\n- 1\n- 1\nc 14\n";
    write(start + "# strings: 4\n# ips: 2\n", "plain");
    shell("gzip -k plain && (head -n 9 plain | gzip; tail -n +10 plain | gzip) > joined");
    for (const char* name : {"plain", "plain.gz", "joined"}) {
        const Replay replay = open(sandbox / name);
        EXPECT_EQ(figuresOf("malloc"), (Figures{3, 2, 136, 1, 64}));
        EXPECT_EQ(unmatchedFrees(), 1U);
        EXPECT_EQ(std::tie(replay.process.name, overview().end), std::tuple("app", 20'000'000));
        EXPECT_EQ(replay.live.begin()->second.start, 0);
        EXPECT_THAT(framesOf(replay.live.begin()->second.stack),
                    ElementsAre("a b(c)  a.c:10 inlined", "main a.c:20", ""));
        EXPECT_TRUE(overview().complete());
        EXPECT_THAT(overview().symbolProblems, IsEmpty());
    }
    open(write(start));
    EXPECT_FALSE(overview().complete());
}

TEST_F(ImportTest, ReadsAnRmmLogAcrossMidnight) {
    const Replay replay =
        open(write("Thread,Time,Action,Pointer,Size,Stream\n"
                   "1,23:59:59.500000,allocate,0x7f0000,256,0x2\n"
                   "2,00:00:00.000010,allocate,0x7f0100,512,(nil)\n"
                   "1,23:59:59.999999,allocate,(nil),0,0\n"
                   "1,00:00:01:250000,free,0x7f0100,512,0\n"
                   "1,00:00:02.000000,free,0x999900,8,0\n"
                   "1,00:00:02.500000,allocate failure,(nil),4096,0x0\n",
                   "log.dev2.csv"));
    EXPECT_EQ(figuresOf("rmm:2"), (Figures{2, 1, 768, 1, 256}));
    EXPECT_EQ(pool("rmm:2").definition.device, 2);
    EXPECT_EQ(replay.live.at(1).stream, 2U);
    EXPECT_EQ(replay.freed.at(2).start, 500'010'000);
    EXPECT_EQ(overview().end, 3'000'000'000);
    EXPECT_EQ(unmatchedFrees(), 1U);
    EXPECT_EQ(replay.timeline.failures.at(0).bytes, 4096U);
}

constexpr const char* kDump =
    "ID,Event,Event Type,Name,Timestamp(ns),Process Id,Thread Id,Device Id,Ptr,Attr,"
    "Call Stack(Python),Call Stack(C)\n"
    R"csv(3,MALLOC,PTA,N/A,3000,7,7,1,0x100200,"{size:512,total:8192,used:512,owner:PTA@model@weight}","a.py(4): f
a.py(9): <module>
","/lib/x.so(_Z4growv+0x1a) [0x7f00]
"
4,ACCESS,WRITE,aten.add,4000,7,7,1,0x100210,"{size:8,type:PTA,shape:torch.Size([2, 4]),dtype:f}",,
1,MSTX,Range_start,"step start",1000,7,7,1,N/A,,,
2,MALLOC,HAL,N/A,2000,7,7,1,0x100000,"{size:8192}",,
2,MALLOC,HAL,N/A,2000,8,8,1,0x100000,"{size:4096}",,
5,OP_LAUNCH,ATEN_START,aten.mm,5000,7,7,1,N/A,,,
6,KERNEL_LAUNCH,KERNEL_LAUNCH,MatMul,6000,7,7,1,N/A,"{streamId:2,taskId:5}",,
7,OP_LAUNCH,ATEN_END,aten.mm,7000,7,7,1,N/A,,,
8,KERNEL_LAUNCH,KERNEL_EXECUTE_START,MatMul,8000,7,N/A,1,N/A,"{streamId:2,taskId:5}",,
9,KERNEL_LAUNCH,KERNEL_EXECUTE_END,MatMul,9500,7,N/A,1,N/A,"{streamId:2,taskId:5}",,
10,MSTX,Range_end,"",10000,7,7,1,N/A,,,
11,SNAPSHOT,SNAPSHOT,N/A,11000,7,7,1,N/A,"{reserved:8192,allocated:512,total:65536,free:100}",,
12,OOM_DETAIL,OOM_TRIGGER,OOM_Trigger,12000,7,7,1,N/A,"{func:halMemAlloc,req_size:9000}",,
13,FREE,HAL,N/A,13000,8,8,N/A,1048576,"{size:-4096}",,
)csv";

TEST_F(ImportTest, ReadsAnMsmemscopeDumpAsCsvOrDatabase) {
    write(kDump, "dump.csv");
    // As msmemscope's own database has it: with a write-ahead log, and quotes in Attr and stacks.
    write(R"(import csv, json, re, sqlite3
header, *rows = csv.reader(open('dump.csv'))
db = sqlite3.connect('a ?#%.db')
db.execute('PRAGMA journal_mode=WAL')
db.execute('CREATE TABLE memscope_dump (%s)' % ','.join('"%s"' % name for name in header))
for row in rows:
    row[9] = json.dumps(dict(re.findall(r'(\w+):(.*?)(?=,\w+:|}$)', row[9])), separators=',:')
    row[10:] = ['"%s"' % stack for stack in row[10:]]
    db.execute('INSERT INTO memscope_dump VALUES (%s)' % ','.join('?' * 12), row)
db.commit()
db.close())",
          "make.py");
    shell("python3 make.py");
    shell(
        "sed 's/ /\u00a0/g; s/size:/size:\u00a0/; s/,N.A,1,/,-1.0,1,/; s/Id:2/&.0/' dump.csv > "
        "edited.csv");
    for (const char* name : {"dump.csv", "edited.csv", "a ?#%.db"}) {
        const Replay replay = open(sandbox / name);
        EXPECT_EQ(figuresOf("PTA:1 (process 7)"), (Figures{1, 0, 512, 1, 512}));
        EXPECT_EQ(figuresOf("HAL:1 (process 8)"), (Figures{1, 1, 4096, 0, 0}));
        EXPECT_EQ(overview().total.peakBytes, 8192U + 4096);
        EXPECT_EQ(replay.live.at(3).owner, "PTA/model/weight");
        EXPECT_THAT(framesOf(replay.live.at(3).stack),
                    ElementsAre("grow()", "f a.py:4", "<module> a.py:9"));
        const protocol::Access& access = replay.timeline.accesses.at(0);
        EXPECT_EQ(std::tie(access.block, access.kind), std::tuple(3U, protocol::AccessKind::Write));
        const protocol::GpuWork& kernel = replay.gpuWork.at(0);
        EXPECT_EQ(std::tie(kernel.start, kernel.duration, kernel.stream, kernel.launch.time),
                  std::tuple(7000, 1500, 2U, 5000));
        EXPECT_EQ(replay.timeline.steps.at(0).time, 9000);
        EXPECT_EQ(replay.timeline.snapshots.at(0).freeBytes, 100U);
        EXPECT_EQ(replay.timeline.failures.at(0).bytes, 9000U);
        EXPECT_EQ(replay.anomalyCount(), 0U);
    }
    EXPECT_THAT(sandbox.files(),
                ElementsAre("a ?#%.db", "dump.csv", "edited.csv", "make.py", "saved.tide"));
}

TEST_F(ImportTest, WhatAKeptBlockGainsIsAllocatedBytesButNoAllocation) {
    open(write(R"(
{"type":"alloc","id":1,"size":50}
{"type":"free","id":1}
{"type":"keep","id":2,"size":80}
{"type":"free","id":2}
{"type":"keep","id":3,"size":20}
{"type":"end"})"));
    EXPECT_EQ(figuresOf("default"), (Figures{1, 0, 80, 1, 20}));
    EXPECT_EQ(overview().total.allocatedBytes, 80U);
    EXPECT_EQ(overview().total.freedBytes, 60U);
}

TEST_F(ImportTest, ReadsJsonlThatWasWrittenByHand) {
    const Replay replay = open(write(R"(
{"type":"pool","name":"cache","device":1,"parent":"gpu"}
{"type":"pool","name":"gpu","kind":"device","device":1}
{"type":"alloc","time":1000,"pool":"gpu","address":"0xffff000000000000","size":4096}
{"type":"alloc","pool":"cache","address":18446462598732840976,"size":100,"label":"a\\xFF","stack":["f",{"function":"g","file":"g.py","line":2,"interpreted":true}]}
{"type":"alloc","time":2e3,"id":7,"size":50.0,"thread":"worker"}
{"type":"free","time":3000,"id":7}
{"type":"keep","id":8,"size":20}
{"type":"free","address":1}
{"type":"access","pool":"cache","address":"0xffff000000000020"}
{"type":"zone","time":0,"duration":9000,"name":"z"}
{"type":"step"}
{"type":"end"})"));
    EXPECT_EQ(figuresOf("default"), (Figures{1, 0, 50, 1, 20}));
    EXPECT_EQ(overview().total.peakBytes, 4096U + 50);
    EXPECT_EQ(replay.live.at(2).label, "a\xff");
    EXPECT_THAT(framesOf(replay.live.at(2).stack), ElementsAre("f", "g g.py:2"));
    EXPECT_EQ(replay.timeline.accesses.at(0).block, 2U);
    EXPECT_EQ(replay.anomalyCount(AnomalyKind::UnmatchedFree), 1U);
    EXPECT_EQ(overview().end, 9000);
    EXPECT_TRUE(overview().complete());
}

TEST_F(ImportTest, TakesAThreadsIdAsANumberOrAsText) {
    const Replay replay = open(write(R"({"type":"thread","id":5,"name":"worker"}
{"type":"step","thread":5}{"type":"step","thread":"5.0"}{"type":"step","thread":"6"})"));
    const std::vector<protocol::Step>& steps = replay.timeline.steps;
    EXPECT_EQ(steps.at(0).thread, steps.at(1).thread);
    EXPECT_NE(steps.at(0).thread, steps.at(2).thread);
}

TEST_F(ImportTest, GoesOnFromTheCheckpointAfterAGap) {
    const std::string totals =
        R"("allocations":5,"frees":4,"allocated_bytes":99,"freed_bytes":79,"peak_bytes":60)";
    session = server::Session::open(write(R"({"type":"site","id":1}
{"type":"alloc","time":100,"id":1,"site":1,"size":10}
{"type":"gap","kind":"skipped","time":200,"events_missing":true}
{"type":"checkpoint","time":900,"next_block":6}
{"type":"live","time":500,"id":4,"address":64,"size":20,"site":1}
{"type":"site_state","site":1,"live":[1,20,0]}
{"type":"checkpoint_end","total":{)" + totals +
                                          R"(},"pools":[{)" + totals +
                                          R"(}],"places":[{"device":-1,)" + totals + R"(}]}
{"type":"alloc","time":1000,"id":6,"site":1,"size":7}
{"type":"free","id":4})"));
    session->wait();
    EXPECT_EQ(figuresOf("default"), (Figures{6, 5, 60, 1, 7}));
    ASSERT_EQ(overview().gaps.size(), 1U);
    EXPECT_EQ(overview().gaps[0].range, (server::TimeRange{200, 900}));
}

TEST_F(ImportTest, KeepsLabelsAsText) {
    const Replay replay =
        open(write("timestamp_ms,event,size_bytes,source\n"
                   "1,alloc,1,\"a,\"\"b\"\"\r\nc\"\n"
                   "2,alloc,2,'=SUM(A1)\n"
                   "3,alloc,3,<b>x</b>\n"
                   "4,alloc,9,cut\n"
                   "5,dealloc,5,cut\n"
                   "6,alloc,7,mine\n"
                   "7,dealloc,7,the free's own\n"
                   "8,dealloc,70,nobody's\n"));
    const std::map<std::string, std::uint64_t> expected{
        {"a,\"b\"\r\nc", 1}, {"=SUM(A1)", 2}, {"<b>x</b>", 3}, {"cut", 4}};
    EXPECT_EQ(replay.liveBytesByLabel(), expected);
    EXPECT_EQ(unmatchedFrees(), 1U);
}

TEST_F(ImportTest, WritesCheckpointsThatAgreeWithItsEvents) {
    std::string lines = "v 10400 3\na 10 0\n+ 0\n";
    for (int block = 0; block < 600'000; ++block) lines += "+ 0\n- 0\n";
    EXPECT_EQ(open(write(lines)).checkpoints, 1);
    EXPECT_EQ(figuresOf("malloc"), (Figures{600'001, 600'000, 32, 1, 16}));
}

}  // namespace
}  // namespace tidemark::test
