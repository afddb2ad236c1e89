// Who holds or allocates memory: as a list, a tree, a flame graph or histograms.
#pragma once

#include "server/query/tree.hpp"
#include "viewer/lists/subject.hpp"

class QStackedWidget;
class QToolButton;

namespace tidemark::viewer {

class FlameGraph;
class HistogramView;
class Segments;
class TreeView;

// A button that shows the grouping and changes it.
MenuButton* groupingButton(Lens& lens);

class MemoryTab : public Tab {
public:
    enum class Form { List, Tree, Flame, Histograms };

    explicit MemoryTab(Workspace& shared);

    QString name() const override { return "Memory"; }
    bool answers(const server::BlockSet&) const override { return true; }
    RowTable* table() const override;
    QWidget* body() const override;
    QWidget* corner() const override;
    bool stepBack() override;

    void showMeasure(Measure measure, const server::BlockSet& question);
    void showNextForm();

private:
    struct Answer;

    static Answer find(const server::CapturePtr& capture, const Subject& subject, Form form,
                       server::TreeOptions shape, const std::stop_token& stop);
    void addControls();
    void fillSubjectMenu(QMenu& menu);
    void fillShapeMenu(QMenu& menu);
    void followQuestion();
    void setForm(Form form);
    void query(Urgency urgency) override;
    void present(Answer answer, Urgency urgency);
    void updateControls();

    Measure measure_ = Measure::Live;
    Form form_ = Form::List;
    server::TreeOptions shape_;
    Segments* forms_;
    QStackedWidget* bodies_;
    ListView* list_;
    TreeView* tree_;
    FlameGraph* flame_;
    HistogramView* histograms_;
    QToolButton* clear_ = nullptr;
    QToolButton* runtime_ = nullptr;
    QToolButton* suppressed_ = nullptr;
    QToolButton* back_ = nullptr;
    MenuButton* shapeButton_ = nullptr;
    MenuButton* grouping_ = nullptr;
};

}  // namespace tidemark::viewer
