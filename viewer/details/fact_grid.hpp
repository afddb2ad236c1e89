// Names and values, two to a line.
#pragma once

#include <QWidget>

#include "viewer/details/description.hpp"

namespace tidemark::viewer {

class FactGrid : public QWidget {
public:
    void setFacts(const std::vector<Fact>& facts);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    std::vector<QRect> boxes() const;

    std::vector<Fact> facts_;
};

}  // namespace tidemark::viewer
