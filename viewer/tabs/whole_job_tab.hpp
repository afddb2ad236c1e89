// Lists in which each call site is summed over all the processes of a job.
#pragma once

#include "viewer/tabs/tab.hpp"

namespace tidemark::viewer {

class WholeJobTab : public TableTab {
public:
    using Kind = server::JobQuestion::Kind;

    explicit WholeJobTab(Workspace& shared);

    QString name() const override { return workspace.peers.facts() ? "Whole job" : ""; }
    bool answers(const server::BlockSet& question) const override;
    void takeOverFrom(const Tab& tab) override;

    void showKind(Kind kind);

private:
    Kind kind() const;
    void fillKindMenu(QMenu& menu);
    void choose(std::optional<std::size_t> row);
    void query(Urgency urgency) override;

    std::optional<Kind> kind_;  // until the user chooses, it is whatever there is to see
    server::Time time_ = 0;     // the job's
    std::optional<std::uint64_t> awaited_;  // the row whose process is about to be shown
    int scroll_ = 0;
    JobFactsPtr asked_;
};

}  // namespace tidemark::viewer
