#pragma once

#include <gmock/gmock.h>

#include <sstream>

#include "sample_copy.hpp"
#include "script.hpp"
#include "server/output/report/report.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"
#include "support/eventually.hpp"

namespace tidemark::test {

using server::Session;
using State = server::SessionStatus::State;
using ::testing::ElementsAre;
using testing::eventually;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

inline std::unique_ptr<Session> load(const std::string& path) {
    auto session = Session::open(path);
    session->wait();
    return session;
}

inline std::string reportOf(const Session& session) {
    const server::CapturePtr capture = session.capture();
    if (!capture) throw std::runtime_error(session.status().message);
    std::ostringstream report;
    server::writeJsonReport(report, *capture);
    return report.str();
}

inline server::Overview overviewOf(const Session& session) {
    const server::CapturePtr capture = session.capture();
    return capture ? server::overviewOf(*capture) : server::Overview{};
}

// A script that allocates from the sample library, so that its stack has to be resolved.
class SampleAppTest : public ::testing::Test {
protected:
    static constexpr const char* kName = "inlinedHelper";

    Sandbox sandbox;
    SampleCopy sample{sandbox};
    Script script;
    protocol::Id site = script.site({.pool = script.pool({.name = "default"}),
                                     .stack = script.stackIn(sample.module, {sample.callOffset})});
};

}  // namespace tidemark::test
