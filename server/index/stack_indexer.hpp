// Keeps the catalog's modules, sources, stacks and symbols, which may come in any order.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "server/index/table_interner.hpp"
#include "server/model/catalog.hpp"

namespace tidemark::server {

class StackIndexer {
public:
    explicit StackIndexer(Catalog& catalog);

    void define(const protocol::ModuleDef& module);
    void define(const protocol::SourceDef& source);
    void add(const protocol::StackNote& note);
    void define(const protocol::FrameDef& frame);
    void define(const protocol::StackDef& stack);
    // Format 1 has no mark for a cut stack, so one that has `depthLimit` frames is taken as cut.
    void define(const protocol::WholeStack& stack, std::size_t depthLimit);
    void add(const protocol::Symbols& symbols);

    // Frees what only define() needs.
    void endDefinitions();

    // Brings the catalog's stack classes up to date.
    void classify();
    std::vector<std::string> problems() const;
    // As in Store.
    std::vector<protocol::ModuleDef> modulesWithProblems() const;
    protocol::Definitions codeInUse() const;

private:
    struct Module {
        ModuleIndex index = 0;
        bool defined = false;
        std::unordered_map<std::uint64_t, AddressIndex> addresses;
    };
    // All that classify() needs of an address, in one place, since it goes through every frame.
    struct AddressText {
        std::uint64_t firstLine = 0;
        std::vector<std::uint64_t> outerLines;
        bool hasSymbols = false;
    };

    Module& moduleOf(protocol::Id id);
    AddressIndex addressOf(protocol::Id module, std::uint64_t offset);
    AddressIndex frameOf(protocol::Id module, std::uint64_t offset);
    StackIndex stackOf(StackIndex caller, AddressIndex frame);
    AddressText textOf(AddressIndex address) const;
    void setLines(AddressIndex address, const std::vector<SourceLine>& lines);
    void hashText(StackIndex stack);
    void findClass(StackIndex stack);

    Catalog& catalog_;
    TableInterner<StackNode> stacks_;
    TableInterner<std::string> names_;
    protocol::PagedVector<std::uint16_t> depths_;  // by stack
    IdMap frameIds_{"frame"};
    std::unordered_map<protocol::Id, Module> modules_;
    std::map<std::tuple<TextIndex, TextIndex, std::uint32_t>, AddressIndex> sources_;
    std::vector<std::optional<AddressText>> texts_;  // by address
    std::set<TextIndex> notes_;
    std::map<protocol::Id, std::string> problems_;
    RowSet firstByText_;  // may also have stacks whose text has changed since
    std::optional<StackIndex> firstAwaitingSymbols_;
    bool symbolsAdded_ = false;
    bool symbolsReplaced_ = false;
};

}  // namespace tidemark::server
