// Which cause is named for a process that may not be traced. A test cannot change Yama's setting.
#include <gmock/gmock.h>

#include "server/host/attach/refusals.hpp"

namespace tidemark::server {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(AttachRights, YamaIsNamedWithItsSetting) {
    for (const int scope : {1, 2})
        EXPECT_THAT(whyNotTraceable({.yamaScope = scope, .isSameUser = true}),
                    AllOf(HasSubstr("ptrace_scope is " + std::to_string(scope)),
                          HasSubstr("sysctl kernel.yama.ptrace_scope=0")));
}

TEST(AttachRights, YamasStrictestSettingHoldsForRootToo) {
    EXPECT_THAT(whyNotTraceable({.yamaScope = 3, .hasCapability = true}),
                AllOf(HasSubstr("Yama"), HasSubstr("tidemark run"), Not(HasSubstr("sudo"))));
}

TEST(AttachRights, YamaIsNotBlamedWhereItsSettingWouldNotHelp) {
    EXPECT_THAT(whyNotTraceable({.yamaScope = 1}),
                AllOf(HasSubstr("another user"), Not(HasSubstr("Yama"))));
    EXPECT_THAT(whyNotTraceable({.yamaScope = 1, .isSameUser = true, .isDumpable = false}),
                AllOf(HasSubstr("not dumpable"), Not(HasSubstr("Yama"))));
    EXPECT_THAT(whyNotTraceable({.yamaScope = 1, .hasCapability = true}), HasSubstr("AppArmor"));
}

}  // namespace
}  // namespace tidemark::server
