// A field that only decorates never refuses a file, whatever it holds.
#include "imports.hpp"

namespace tidemark::test {
namespace {

class DecorationTest : public ImportTest {
protected:
    // Each ODD in `pattern` gets the same value. The file has one block of 1,000 bytes that stays,
    // and one of 24 that is freed.
    void expectFigures(const std::string& pattern, const std::vector<std::string>& values) {
        for (const std::string& value : values) {
            std::string text = pattern;
            for (std::size_t at = 0; (at = text.find("ODD", at)) != text.npos; at += value.size())
                text.replace(at, 3, value);
            SCOPED_TRACE(value);
            expectFiguresOf(write(text));
        }
    }

    void expectFiguresOf(const std::string& path) {
        ASSERT_EQ(faultOf(path), "");
        open(path);
        EXPECT_EQ(overview().pools.back().totals.peakBytes, 1024U);
        EXPECT_EQ(overview().pools.back().totals.liveBytes(), 1000U);
        EXPECT_THAT(overview().gaps, IsEmpty());
    }

    const std::vector<std::string> jsonValues{"18446744073709551615",
                                              "1e99",
                                              "-1",
                                              "-9223372036854775809",
                                              "1.5",
                                              "NaN",
                                              "null",
                                              "true",
                                              "\"\"",
                                              "\"text\"",
                                              "[[1]]",
                                              R"({"a":1})",
                                              R"("\ud800")",
                                              R"("C:\Users\x")",
                                              "\"a\tb\xff\""};
    const std::vector<std::string> cellValues{
        "", "-1", "-7", "18446744073709551616", "1.40245E+14", "1.5", "main", "N/A", "\xff"};
};

TEST_F(DecorationTest, InASnapshot) {
    write(R"(import pickle
for number, odd in enumerate([2**64 - 1, 10**30, -1, -2**63, 1.5, float('nan'), None, True, '', 'text',
                              b'\xff', [[1]], {'a': 1}]):
    frames = [dict(name=odd, filename=odd, line=odd), odd, dict(name='f', filename='a.py', line=odd)]
    def entry(action, address, size, time, frames):
        return dict(action=action, addr=address, size=size, time_us=time, frames=frames, stream=odd,
                    user_metadata=odd, compile_context=odd, device_free=odd)
    block = dict(size=1024, requested_size=1000, state='active_allocated', frames=frames, history=odd)
    value = dict(
        segments=[dict(address=2**20, total_size=2**20, stream=odd, frames=odd, blocks=[block],
                       segment_type=odd, segment_pool_id=odd)],
        device_traces=[[entry('alloc', 2**20, 1000, 1.7e15, frames), entry('alloc', 2**20 + 1024, 24, odd, odd),
                        entry('oom', 0, 9, 1.7e15, odd), entry(odd, 0, 0, 0, odd),
                        entry('free_requested', 2**20 + 1024, 24, 1.7e15, odd)]],
        external_annotations=[odd, dict(name=odd, stage='START', time_us=1.7e15, device=odd),
                              dict(name='a', stage=odd, time_us=odd)],
        allocator_settings=odd)
    pickle.dump(value, open(f'{number}.pickle', 'wb')))",
          "make.py");
    shell("python3 make.py");
    for (int number = 12; number >= 0; --number) {
        SCOPED_TRACE(number);
        expectFiguresOf(sandbox / (std::to_string(number) + ".pickle"));
    }
    // PyTorch's "no line" is no line here either.
    EXPECT_THAT(framesOf(open(sandbox / "0.pickle").live.rbegin()->second.stack),
                Contains("f a.py:0"));
}

TEST_F(DecorationTest, InATrace) {
    expectFigures(R"({"host_name":ODD,"distributedInfo":{"rank":ODD},"baseTimeNanoseconds":ODD,
"traceEvents":[ODD,{"ph":ODD},{"ph":"M","name":"thread_name","pid":ODD,"tid":ODD,"args":{"name":ODD}},
{"ph":"M","name":"process_name","args":ODD},
{"ph":"X","cat":ODD,"name":ODD,"pid":ODD,"tid":ODD,"ts":1700000000000000,"dur":9,"args":ODD},
{"ph":"X","cat":"cpu_op","name":"a","ts":ODD,"dur":ODD},{"ph":"i","name":ODD,"ts":ODD,"s":ODD},
{"ph":"X","cat":"cuda_runtime","name":ODD,"ts":1700000000000001,"dur":1,"args":{"correlation":ODD}},
{"ph":"X","cat":"kernel","name":"unset clock","ts":0,"dur":0},
{"ph":"X","cat":"kernel","name":ODD,"ts":1700000000000002,"dur":1,
 "args":{"device":ODD,"stream":ODD,"correlation":ODD,"grid":[ODD],"block":ODD}},
{"ph":"i","name":"[memory]","pid":ODD,"tid":ODD,"ts":1700000000000003,"args":{"Addr":18446744073709551000,"Bytes":1000,"Total Reserved":ODD}},
{"ph":"i","name":"[memory]","ts":1700000000000004,"args":{"Addr":8,"Bytes":24}},
{"ph":"i","name":"[memory]","ts":1700000000000005,"args":{"Addr":8,"Bytes":-24}}]})",
                  jsonValues);
}

TEST_F(DecorationTest, InJsonl) {
    expectFigures(
        R"({"type":"process","name":ODD,"pid":ODD,"command_line":ODD,"host":ODD,"start_unix_ns":ODD,"rank":ODD,"stack_depth":ODD,"recording_id":ODD}
{"type":"thread","id":ODD,"system_id":ODD,"name":ODD}
{"type":"module","path":"m","build_id":ODD}
{"type":"stack","id":1,"frames":[ODD,{"function":ODD,"file":ODD,"line":ODD,"module":ODD,"offset":ODD,"inlined":ODD}]}
{"type":"alloc","size":1000,"thread":ODD,"stack":1,"label":ODD,"owner":ODD,"zone":ODD,"kind":ODD,"stream":ODD}
{"type":"alloc","size":24,"id":7,"stack":ODD}
{"type":"access","id":7,"kind":ODD,"correlation":ODD,"thread":ODD}
{"type":"free","id":7,"thread":ODD,"label":ODD}
{"type":"zone","name":ODD,"depth":ODD,"thread":ODD}
{"type":"mark","text":ODD}
{"type":"step","number":ODD}
{"type":"notice","text":ODD}
{"type":"kernel","name":ODD,"device":ODD,"stream":ODD,"grid":ODD,"launch":{"time":ODD,"thread":ODD,"stack":ODD,"zone":ODD}}
{"type":"end"})",
        jsonValues);
    open(write(R"({"type":"alloc","size":1,"label":["a"],"stream":"b"})"));
    EXPECT_THAT(notices(), HasSubstr("details that could not be read: 2."));
}

TEST_F(DecorationTest, InTables) {
    expectFigures(
        "Thread,Time,Action,Pointer,Size,Stream\nODD,10:00:00.1,allocate,0x10,1000,ODD\n"
        "1,10:00:00.2,allocate,0x2000,24,0\nODD,10:00:00.3,free,0x2000,ODD,ODD\n",
        cellValues);
    expectFigures(
        "event,time_ns,size,pool,id,thread,stream,label,stack,correlation,device\n"
        "alloc,1,1000,p,1,ODD,ODD,ODD,f (a.c:ODD),,\nalloc,2,24,p,2,,,,,,\n"
        "kernel,3,,,,ODD,ODD,ODD,ODD,ODD,ODD\nfree,4,24,p,2,ODD,,,,,\n",
        cellValues);
    expectFigures(
        "ID,Event,Event Type,Name,Timestamp(ns),Process Id,Thread Id,Device Id,Ptr,Attr,Call "
        "Stack(Python)\n"
        "ODD,MALLOC,PTA,ODD,1764753083997000000,3,ODD,0,0x1000,\"{allocation_id:ODD,size:1000,"
        "total:"
        "ODD,used:ODD,owner:ODD}\",a.py(ODD): f\n"
        "2,MALLOC,PTA,,1764753083998000000,3,3,0,0x2000,{size:24},\n"
        "3,ACCESS,READ,,1764753083998000001,3,3,0,ODD,,\n"
        "4,KERNEL_LAUNCH,KERNEL_LAUNCH,k,ODD,3,3,ODD,,\"{streamId:ODD,taskId:ODD}\",\n"
        "5,SNAPSHOT,,,1764753083998000002,3,3,0,,\"{free:ODD,total:ODD}\",\n"
        "6,FREE,PTA,,1764753083999000000,3,ODD,0,0x2000,{size:ODD},\n",
        cellValues);
}

TEST_F(DecorationTest, InLinesOfText) {
    const std::vector<std::string> words{"-1", "ffffffffffffffff", "99999999999999999999", "?",
                                         "\xff"};
    expectFigures(
        "v 10400 3\nX ODD\nI ODD ODD\ns ODD f\ni ODD ODD 1 ODD ODD\nt 1 0\na 3e8 1\na 18 1\n+ 0\n"
        "+ 1\nR ODD\n- 1\n",
        words);
    expectFigures(
        "desc: ODD\ncmd: ODD\nODD\ntime_unit: i\nsnapshot=ODD\ntime=0\nmem_heap_B=1024\n"
        "mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=peak\nn1: 1024 ODD\n"
        " n1: 1024 0xODD: f (a.c:ODD)\n  n0: 1024 ODD\nsnapshot=1\ntime=9\nmem_heap_B=1000\n"
        "mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=empty\n",
        words);
    open(write(
        "heap_v2/1\n  t0: 1: 9 [0: 0] a\nname\n@ ? 0xfffffffffffffffff\n  t*: 1: 1000 [0: 0]\n"
        "MAPPED_LIBRARIES:\nnonsense\n"));
    EXPECT_EQ(overview().total.liveBytes(), 1000U);
}

}  // namespace
}  // namespace tidemark::test
