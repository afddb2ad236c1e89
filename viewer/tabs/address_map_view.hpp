// One pool's segments, blocks and holes at the cursor. It asks nothing while it is hidden.
#pragma once

#include <QWidget>

#include "server/query/address_map.hpp"
#include "viewer/state/workspace.hpp"

class QMenu;

namespace tidemark::viewer {

class AddressCanvas;
class Label;
class MenuButton;

class AddressMapView : public QWidget {
public:
    explicit AddressMapView(Workspace& workspace);

    AddressCanvas& canvas() const { return *canvas_; }

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* buildHead();
    void listPools(QMenu& menu);
    void followPick();
    // Null before the first block.
    const server::PoolInfo* pool() const;
    bool showsPeak() const;
    server::Time instant() const;
    void query(Urgency urgency);
    void present(const server::PoolInfo& pool, server::Time time);
    void step(bool later);
    void withBlock(server::BlockId id, QueryRunner& runner,
                   const std::function<void(const std::optional<server::Block>&)>& use);

    Workspace& workspace_;
    server::PoolId chosen_ = 0;
    std::optional<server::PoolEvent> event_;
    AddressCanvas* canvas_;
    MenuButton* picker_;
    Label* when_;
    Label* summary_;
    Label* caveat_;
    QueryRunner mapRunner_;
    QueryRunner stepRunner_;
    QueryRunner hoverRunner_;
    QueryRunner pickRunner_;
};

}  // namespace tidemark::viewer
