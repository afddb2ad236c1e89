#include <gtest/gtest.h>

#include "support/child_process.hpp"

namespace tidemark::testing {
namespace {

double agreeingStacks(const std::vector<std::string>& command) {
    const Outcome outcome =
        run(command, {{"LD_PRELOAD", MALLOC_WITNESS}, {"PYTHONMALLOC", "malloc"}});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(figureIn(outcome.err, "differing"), 0) << command[0];
    return figureIn(outcome.err, "stacks");
}

TEST(RealPrograms, AMillionStacksEqualLibunwinds) {
    const double inSqlite = agreeingStacks({"sqlite3", ":memory:", R"(
        CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 60000)
        SELECT printf('name-%d', i * 7919 % 1009) AS name, hex(i) AS body FROM n;
        SELECT count(*) FROM (SELECT group_concat(upper(body)) FROM t GROUP BY name);)"});
    const double inPython = agreeingStacks({"/usr/bin/python3", "-c", R"(
import argparse, email.parser, json, re
for round in range(4):
    json.loads(json.dumps([{"id": i, "tags": [str(i), [i + 0.5]]} for i in range(10_000)]))
    re.compile(r"(a|b)*c{%d}" % round)
)"});
    EXPECT_GT(inSqlite + inPython, 1e6);
}

}  // namespace
}  // namespace tidemark::testing
