// What current releases of msmemscope write: shadow rows, and several allocators under one type.
#include "imports.hpp"

namespace tidemark::test {
namespace {

class MemscopeTest : public ImportTest {
protected:
    void add(int time, const std::string& event, int address, const std::string& attributes) {
        rows_ += event + "," + std::to_string(time * 1000) + ",7,0," + std::to_string(address) +
                 ",\"{" + attributes + "}\"\n";
    }
    Replay read() { return open(write(rows_)); }

private:
    std::string rows_ = "Event,Event Type,Timestamp(ns),Process Id,Device Id,Ptr,Attr\n";
};

TEST_F(MemscopeTest, KeepsTheBlocksThatItsWriterFreesAtExit) {
    add(1, "MALLOC,HAL", 4096, "allocation_id:1,size:1000");
    add(9, "FREE,HAL", 4096, "allocation_id:1,size:1000,shadow:true");
    add(2, "MALLOC,HAL", 8192, "allocation_id:2,size:30");
    add(3, "FREE,HAL", 8192, "allocation_id:2,size:30");
    EXPECT_EQ(read().anomalyCount(), 0U);
    EXPECT_EQ(figuresOf("HAL:0"), (Figures{2, 1, 1030, 1, 1000}));
    EXPECT_THAT(answerTo("check input --max-leaked 999"), HasSubstr("FAILED (leaks)"));
}

TEST_F(MemscopeTest, FreesTheBlocksThatWentWhileTracingWasOff) {
    add(1, "SYSTEM,START_TRACE", 0, "");
    add(2, "MALLOC,HOST", 4096, "allocation_id:1,size:1000,pinned:true");
    add(3, "MALLOC,HAL", 8192, "allocation_id:2,size:200");
    add(4, "SYSTEM,STOP_TRACE", 0, "");
    add(6, "FREE,HOST", 4096, "allocation_id:1,size:1000,shadow:true");
    add(6, "MALLOC,HAL", 16384, "allocation_id:3,size:30,shadow:true");
    add(7, "SYSTEM,START_TRACE", 0, "");
    add(8, "SYSTEM,STOP_TRACE", 0, "");
    add(9, "FREE,HAL", 8192, "allocation_id:2,size:200,shadow:true");
    add(9, "FREE,HAL", 16384, "allocation_id:3,size:30,shadow:true");
    EXPECT_EQ(read().anomalyCount(), 0U);
    EXPECT_EQ(figuresOf("HOST_PINNED"), (Figures{1, 1, 1000, 0, 0}));
    EXPECT_EQ(figuresOf("HAL:0"), (Figures{1, 0, 230, 2, 230}));
}

// The writer makes up the old block's free only after it has timed the new block.
TEST_F(MemscopeTest, GivesAShadowFreeToNoOtherBlockAtItsAddress) {
    add(1, "MALLOC,HAL", 4096, "allocation_id:1,size:1000");
    add(3, "FREE,HAL", 4096, "allocation_id:1,size:1000,shadow:true");
    add(2, "MALLOC,HAL", 4096, "allocation_id:2,size:30");
    add(4, "SYSTEM,START_TRACE", 0, "");
    EXPECT_EQ(read().anomalyCount(), 0U);
    EXPECT_EQ(figuresOf("HAL:0"), (Figures{2, 1, 1000, 1, 30}));
}

TEST_F(MemscopeTest, AddsUpWhatEachAllocatorReserves) {
    add(1, "MALLOC,PTA", 4096, "size:1000,total:2000,used:1000");
    add(2, "MALLOC,PTA", 90000, "size:20,total:64,used:20");
    add(3, "FREE,PTA", 90000, "size:20,total:64,used:0");
    add(4, "MALLOC,PTA", 8192, "size:3000,total:6000,used:4000");
    add(5, "MALLOC,PTA", 90000, "size:100,total:128,used:100");
    add(6, "FREE,PTA", 8192, "size:3000,total:6000,used:1000");
    add(7, "MALLOC,PTA", 6000, "size:10,total:2000,used:1010");
    std::vector<std::uint64_t> reserved;
    for (const protocol::Reservation& change : read().timeline.reservations)
        reserved.push_back(change.bytes);
    EXPECT_THAT(reserved, ElementsAre(2000, 2064, 6064, 6128, 2128));
}

TEST_F(MemscopeTest, TellsAllocatorsApartWhenTheyShareOneCountOfUsedBytes) {
    add(1, "MALLOC,PTA", 4096, "size:1000,total:2000,used:1000");
    add(2, "MALLOC,PTA", 90000, "size:20,total:64,used:1020");
    add(3, "MALLOC,PTA", 6000, "size:10,total:2000,used:1030");
    read();
    EXPECT_EQ(pool("PTA:0").reserved.value_or(protocol::PoolReserved{}).peakBytes, 2064U);
}

}  // namespace
}  // namespace tidemark::test
