#include "server/host/variables/plain_names.hpp"

#include <gtest/gtest.h>

namespace tidemark::test {
namespace {

TEST(PlainNames, ASymbolReadsLikeTheSource) {
    for (const auto& [symbol, name] : std::vector<std::pair<std::string, std::string>>{
             {"stdout@GLIBC_2.2.5", "stdout"},
             {"cache.12", "cache"},
             {"cache.0.lto_priv.3", "cache"},
             {"load.cache.1", "load::cache"},
             {"_ZL5table", "table"},
             {"_ZL6config.1", "config"},
             {"_Z5namesB5cxx11", "names"},
             {"_ZN12_GLOBAL__N_15cacheE", "cache"},
             {"_ZZ4loadiE5cache", "load::cache"},
             {"_ZZNK2ns5Store3getEvE4memo_0", "ns::Store::get::memo"},
             {"_ZZ4makeIiEPT_vE4pool", "make<int>::pool"},
             {"_Z4makeIiEPT_v", "make<int>"},
             {"_ZN3LoglsEi", "Log::operator<<"},
             {"_ZZ4mainENKUlvE_clEv", "main::{lambda}::operator()"},
             {"_ZN6Server3runEv.cold", "Server::run"},
             {"_ZN3app5CACHE17h0123456789abcdefE", "app::CACHE"},
             {"", ""}}) {
        EXPECT_EQ(server::plainSymbol(symbol), name) << symbol;
    }
}

TEST(PlainNames, AClassLosesLongArgumentsAndTheWrapperOfMakeShared) {
    const auto shared = [](const std::string& type) {
        return server::plainClass("std::_Sp_counted_ptr_inplace<" + type +
                                  ", std::allocator<void>, (__gnu_cxx::_Lock_policy)2>");
    };
    EXPECT_EQ(shared("(anonymous namespace)::Session const"), "Session");
    EXPECT_EQ(shared("Pair<int, long>"), "Pair<int, long>");
    EXPECT_EQ(shared("unsigned int"), "unsigned int");
    EXPECT_EQ(server::plainClass("Cache<" + std::string(100, 'x') + ">::Node"), "Cache<...>::Node");
}

TEST(PlainNames, ALongNameIsCutBetweenCharacters) {
    std::string name = std::string(511, 'x') + "é";
    server::limitLength(name);
    EXPECT_EQ(name, std::string(511, 'x'));
}

}  // namespace
}  // namespace tidemark::test
