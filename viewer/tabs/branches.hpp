// A tree of callers or owners, as the tree table and the flame graph both need it.
#pragma once

#include "server/query/tree.hpp"
#include "viewer/tabs/subject.hpp"

namespace tidemark::viewer {

struct Branches {
    server::CapturePtr capture;
    Subject subject;
    server::Tree tree;
    bool bottomUp = false;
    std::vector<server::SitePart> parts;  // if the tree has only these parts of its sites

    const server::TreeNode& root() const { return tree.nodes.front(); }
    bool estimate() const;
    // Its count or its bytes, whichever the subject is by.
    double weightOf(const server::TreeNode& node) const;
    // Its name, with its place as the note.
    Cell nameOf(const server::TreeNode& node) const;
    const server::TreeNode* find(std::uint64_t key) const;

    Pick pickOf(const server::TreeNode& node) const;
    // Brings a picked branch up to date, and drops a group that answers another question.
    void reconcile(Selection& selection) const;
};

using BranchesPtr = std::shared_ptr<const Branches>;

}  // namespace tidemark::viewer
