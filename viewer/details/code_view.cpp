#include "viewer/details/code_view.hpp"

#include <QPainter>
#include <QRegularExpression>
#include <QScrollBar>
#include <QSyntaxHighlighter>

#include "viewer/widgets/controls.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kNumberWidth = 48;

// Just enough to guide the eye, a line at a time.
class Syntax : public QSyntaxHighlighter {
public:
    using QSyntaxHighlighter::QSyntaxHighlighter;

protected:
    void highlightBlock(const QString& text) override {
        static const QRegularExpression kTokens(
            R"((//.*|/\*.*?(?:\*/|$)|^\s*\*+(?: .*|/|$))|("(?:\\.|[^"\\])*")|)"
            R"(\b(auto|bool|break|case|char|class|const|constexpr|continue|def|delete|do|double|)"
            R"(else|enum|for|if|int|namespace|new|private|public|return|sizeof|static|struct|)"
            R"(switch|template|unsigned|using|void|while)\b)");
        const std::array kinds{colors().faint, colors().live, colors().reserved};
        for (const QRegularExpressionMatch& match : kTokens.globalMatch(text)) {
            setFormat(static_cast<int>(match.capturedStart()),
                      static_cast<int>(match.capturedLength()),
                      kinds.at(match.lastCapturedIndex() - 1));
        }
    }
};

QColor markColor() { return faded(colors().highlight, 0.2); }

}  // namespace

CodeView::CodeView() {
    setAccessibleName("Source");
    setReadOnly(true);
    setTabChangesFocus(true);
    setLineWrapMode(NoWrap);
    setFont(fontOf(Type::Code));
    setViewportMargins(kNumberWidth, 0, 0, 0);
    document()->setDocumentMargin(0);
    new Syntax(document());
}

void CodeView::setExcerpt(const SourceExcerpt& excerpt) {
    firstLine_ = excerpt.firstLine;
    markedBlock_ = excerpt.line - excerpt.firstLine;
    setPlainText(excerpt.lines.join('\n'));
    setTextCursor(QTextCursor(document()->findBlockByNumber(markedBlock_)));
    recolor();
    centre();
}

QString CodeView::markedText() const { return document()->findBlockByNumber(markedBlock_).text(); }

void CodeView::recolor() {
    QTextEdit::ExtraSelection mark{QTextCursor(document()->findBlockByNumber(markedBlock_))};
    mark.format.setBackground(markColor());
    mark.format.setProperty(QTextFormat::FullWidthSelection, true);
    setExtraSelections({mark});
    document()->findChild<QSyntaxHighlighter*>()->rehighlight();
}

void CodeView::centre() {
    const int shown = viewport()->height() / fontMetrics().lineSpacing();
    verticalScrollBar()->setValue(markedBlock_ - shown / 2);
}

bool CodeView::event(QEvent* event) {
    const bool handled = QPlainTextEdit::event(event);
    if (event->type() == QEvent::Paint) paintNumbers();
    if (event->type() == QEvent::StyleChange && !document()->isEmpty()) recolor();
    return handled;
}

void CodeView::resizeEvent(QResizeEvent* event) {
    QPlainTextEdit::resizeEvent(event);
    centre();
}

void CodeView::scrollContentsBy(int dx, int dy) {
    QPlainTextEdit::scrollContentsBy(dx, dy);
    update();
}

// Into the margin, which belongs to this widget and not to its viewport.
void CodeView::paintNumbers() {
    QPainter painter(this);
    painter.setClipRect(0, 0, kNumberWidth, viewport()->height());
    for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
        const QRectF line = blockBoundingGeometry(block).translated(contentOffset());
        if (line.top() > viewport()->height()) break;
        const QRectF box(0, line.top(), kNumberWidth, block.layout()->boundingRect().height());
        const bool marked = block.blockNumber() == markedBlock_;
        if (marked) painter.fillRect(box, markColor());
        paintText(painter, box.adjusted(0, 0, -10, 0),
                  QString::number(firstLine_ + block.blockNumber()), Type::Code,
                  marked ? colors().warning : colors().faint, Qt::AlignRight);
    }
}

}  // namespace tidemark::viewer
