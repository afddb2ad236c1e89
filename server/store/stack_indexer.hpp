// Keeps the catalog's modules, sources, stacks and symbols, which may come in any order.
#pragma once

#include <map>
#include <set>

#include "server/store/catalog.hpp"
#include "server/store/interner.hpp"

namespace tidemark::server {

class StackIndexer {
public:
    explicit StackIndexer(Catalog& catalog);

    void define(const protocol::ModuleDef& module);
    void define(const protocol::SourceDef& source);
    void add(const protocol::StackNote& note);
    void define(const protocol::StackDef& stack);
    void add(const protocol::Symbols& symbols);

    // Brings the catalog's stack classes up to date.
    void classify();
    std::vector<std::string> problems() const;

private:
    struct Module {
        ModuleIndex index = 0;
        bool defined = false;
        std::unordered_map<std::uint64_t, AddressIndex> addresses;
    };

    Module& moduleOf(protocol::Id id);
    AddressIndex addressOf(protocol::Id module, std::uint64_t offset);
    void setLines(AddressIndex address, std::vector<CodeAddress::Line> lines);
    void classify(StackIndex stack);

    Catalog& catalog_;
    Interner<std::vector<AddressIndex>> stacks_;
    std::unordered_map<protocol::Id, Module> modules_;
    std::map<std::tuple<TextIndex, TextIndex, std::uint32_t>, AddressIndex> sources_;
    std::set<TextIndex> notes_;
    std::map<protocol::Id, std::string> problems_;
    std::unordered_map<std::uint64_t, StackIndex> firstByText_;
    std::vector<StackIndex> awaitingSymbols_;
    bool symbolsAdded_ = false;
    bool symbolsReplaced_ = false;
};

}  // namespace tidemark::server
