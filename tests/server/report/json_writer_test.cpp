// The JSON writer, against nlohmann/json.
#include "server/base/json_writer.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "client/text/utf8.hpp"

namespace tidemark::server::test {
namespace {

template <class Value>
std::string inAReport(const Value& value) {
    std::ostringstream out;
    JsonWriter(out).values(std::array{value});
    return out.str();
}

TEST(JsonWriting, TakesAnyBytes) {
    const std::array<std::string, 16> parts{"a",    "\"",   "\\",   "x80",  "\n",   "\t",
                                            {'\0'}, "\x7f", "\x80", "\x9f", "\xa0", "\xc3",
                                            "\xe0", "\xed", "\xf0", "\xf4"};
    std::mt19937 random(1);
    for (int round = 0; round < 20'000; ++round) {
        std::string text;
        while (random() % 6 != 0) text += parts[random() % parts.size()];
        ASSERT_EQ(inAReport(text), nlohmann::json::array({text}).dump(
                                       2, ' ', true, nlohmann::json::error_handler_t::replace));
        std::string exported;
        JsonWriter(exported).value(text);
        ASSERT_EQ(unescapeBytes(nlohmann::json::parse(exported).get<std::string>()), text);
    }
}

TEST(JsonWriting, KeepsTheKindOfANumber) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    for (const double number : {0.0, -3.0, 0.1, 1e-7, 123456.789, 1e300, kInfinity})
        EXPECT_EQ(inAReport(number), nlohmann::json::array({number}).dump(2));
    std::string exported;
    JsonWriter(exported).values(std::array{2.0, 0.5, -kInfinity});
    EXPECT_EQ(exported, R"([2,0.5,"-inf"])");
}

TEST(JsonWriting, LaysOutADocumentThatIsLargerThanItsBuffer) {
    std::ostringstream out;
    JsonWriter json(out);
    nlohmann::json expected;
    const std::vector<int> rows(20'000, 7);
    json.objects(rows, [&](int row) {
        json.key("empty").values(std::vector<int>());
        json.field("text", "a: ");
        json.field("value", row);
        expected.push_back({{"empty", nlohmann::json::array()}, {"text", "a: "}, {"value", row}});
    });
    EXPECT_TRUE(out.str() == expected.dump(2));
}

}  // namespace
}  // namespace tidemark::server::test
