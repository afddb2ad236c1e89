// What is tied to the picked thing: a kernel's or a finding's blocks, and a block's uses.
#pragma once

#include "viewer/state/query_runner.hpp"
#include "viewer/state/selection.hpp"

namespace tidemark::viewer {

class Relations : public QObject {
    Q_OBJECT

public:
    Relations(Document& document, const Selection& selection);

    const std::vector<server::TouchedBlock>& blocks() const { return answer_.blocks; }
    bool hasBlock(server::BlockId id) const { return std::ranges::binary_search(answer_.ids, id); }
    const server::BlockUses& uses() const { return answer_.uses; }
    // False until the first answer about this pick.
    bool known() const { return answer_.known; }

signals:
    void changed();

private:
    struct Answer {
        std::vector<server::TouchedBlock> blocks;
        std::vector<server::BlockId> ids;  // sorted
        server::BlockUses uses;
        bool known = false;
    };

    void followPick();
    void query(Urgency urgency);

    const Selection& selection_;
    server::BlockId block_ = 0;
    Answer answer_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
