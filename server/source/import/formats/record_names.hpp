// Maps the names of pools, threads, stacks and sites in JSONL records to the builder's ids.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/formats/decoration.hpp"
#include "server/source/import/syntax/tree.hpp"

namespace tidemark::server::importing {

// The bytes that a text of a record stands for.
std::string bytesOf(const Value& text);
std::string bytesOf(const Decoration& text);

// Which of `choices` it is. The first is the default.
std::size_t choiceOf(const Value& value, std::initializer_list<std::string_view> choices);

std::int32_t deviceOf(const Value& number);

class RecordNames {
public:
    explicit RecordNames(CaptureBuilder& builder) : builder_(builder) {}

    // Returns whether the record was a definition. Call it with each one.
    bool define(std::string_view type, const Value& record);
    void defineStack(std::uint64_t number, Id stack) { stacks_[number] = stack; }
    void declareWaitingPools();

    Decoration detail(const Value& value) const { return {value, builder_}; }
    Id text(const Value& value) { return value ? builder_.text(bytesOf(detail(value))) : 0; }

    PoolId pool(const Value& name);
    Id thread(const Value& value);  // 0 if missing
    Id threadOrMain(const Value& value);
    Id stack(const Value& value);
    // From a record that has the fields of a site.
    protocol::SiteDef siteFields(const Value& record);

    struct Site {
        Id id = 0;
        PoolId pool = 0;
        bool continues = false;
    };
    const Site& site(const Value& id) const;

private:
    struct PoolDeclaration {
        std::string name;
        protocol::PoolKind kind{};
        std::int32_t device = 0;
        std::string parent;
    };

    void defineProcess(const Value& record);
    void definePool(const Value& record);
    void defineThread(const Value& record);
    void defineSite(const Value& record);
    Id stackOfFrames(const Decoration& list, StackEnd end = StackEnd::Whole);

    CaptureBuilder& builder_;
    // They wait for the next other record: a parent that is declared later keeps its place.
    std::vector<PoolDeclaration> waitingPools_;
    std::unordered_map<std::uint64_t, Id> threads_;
    std::unordered_map<std::string, Id> threadsByName_;
    std::unordered_map<std::uint64_t, Id> stacks_;
    std::unordered_map<std::uint64_t, Site> sites_;
};

}  // namespace tidemark::server::importing
