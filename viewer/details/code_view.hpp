// Numbered lines, read-only, with one of them marked.
#pragma once

#include <QPlainTextEdit>

#include "viewer/details/source_file.hpp"

namespace tidemark::viewer {

class CodeView : public QPlainTextEdit {
public:
    CodeView();

    void setExcerpt(const SourceExcerpt& excerpt);
    QString markedText() const;

protected:
    bool event(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void scrollContentsBy(int dx, int dy) override;

private:
    void paintNumbers();
    void recolor();
    void centre();

    int firstLine_ = 1;
    int markedBlock_ = 0;
};

}  // namespace tidemark::viewer
