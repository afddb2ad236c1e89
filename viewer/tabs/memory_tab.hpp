// Who holds or allocates memory: as a list, a tree, a flame graph or histograms.
#pragma once

#include "viewer/tabs/memory_answer.hpp"

class QStackedWidget;
class QToolButton;

namespace tidemark::viewer {

class FlameGraph;
class HistogramView;
class Segments;
class TreeView;

class MemoryTab : public Tab {
public:
    explicit MemoryTab(Workspace& shared);

    QString name() const override { return "Memory"; }
    bool answers(const server::BlockSet&) const override { return true; }
    RowTable* table() const override;
    QWidget* body() const override;
    QWidget* corner() const override;
    void setCrowded(bool crowded) override;
    bool stepBack() override;

    void showMeasure(Measure measure, const server::BlockSet& question);
    // The peak of all memory, and after it each pool's own.
    void showNextPeak();
    void showNextForm();
    // What a scan on request found lost, or why it failed.
    void showScan(const server::PointerScan& scan) { showMeasure(Measure::Leaks, instantOf(scan)); }

private:
    using Form = MemoryForm;

    void addControls();
    void fillSubjectMenu(QMenu& menu);
    void fillShapeMenu(QMenu& menu);
    void goBack();
    void followQuestion();
    void setForm(Form form);
    void query(Urgency urgency) override;
    void present(MemoryAnswer answer, Urgency urgency);
    void updateControls();

    Measure measure_ = Measure::Live;
    bool ofScan_ = false;  // the measure is of a scan on request
    Form form_ = Form::List;
    server::TreeOptions shape_;
    Segments* forms_;
    QStackedWidget* bodies_;
    ListView* list_;
    TreeView* tree_;
    FlameGraph* flame_;
    HistogramView* histograms_;
    QToolButton* clear_ = nullptr;
    QToolButton* reachable_ = nullptr;
    QToolButton* runtime_ = nullptr;
    QToolButton* suppressed_ = nullptr;
    QToolButton* back_ = nullptr;
    MenuButton* shapeButton_ = nullptr;
};

}  // namespace tidemark::viewer
