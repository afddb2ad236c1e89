// The tabs under the timeline. Only the one in front is queried.
#pragma once

#include <QWidget>

#include "viewer/lists/list_kind.hpp"
#include "viewer/state/query_runner.hpp"
#include "viewer/state/workspace.hpp"

class QBoxLayout;
class QLineEdit;
class QTabBar;
class QToolButton;

namespace tidemark::viewer {

class Label;
class RowTable;

class ListPanel : public QWidget {
public:
    explicit ListPanel(Workspace& workspace);

    RowTable& table() const { return *tabs_.at(current_).table; }
    const Caption& caption() const { return caption_; }
    void showTab(std::size_t index);
    std::size_t tabCount() const { return tabs_.size(); }
    void focusSearch();
    // False if there was no search to end.
    bool endSearch();

private:
    struct Tab {
        ListKind kind;
        RowTable* table = nullptr;
    };

    QWidget* buildTabRow();
    QBoxLayout* buildCaptionRow();
    QWidget* buildGroupings();
    void addTab(ListKind kind);
    void switchTo(std::size_t index);
    void setGrouping(server::Grouping grouping);

    ListOptions options() const;
    const ListRows* rows() const;
    void query(Urgency urgency);
    void present(Listing listing);
    void showCaption(Caption caption);
    void followPick(bool scrollToIt);

    Workspace& workspace_;
    std::vector<Tab> tabs_;
    std::size_t current_ = 0;
    server::Grouping grouping_ = server::Grouping::StackAndLabel;
    Caption caption_;
    QTabBar* tabBar_ = nullptr;
    QLineEdit* search_ = nullptr;
    QWidget* groupings_ = nullptr;
    Label* title_ = nullptr;
    Label* summary_ = nullptr;
    Label* caveat_ = nullptr;
    QToolButton* reset_ = nullptr;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer
