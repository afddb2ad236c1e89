// Finds one thread by its name or id, among however many there are.
#include <QHeaderView>
#include <QLineEdit>

#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

namespace {

// A row's key is its thread.
class ThreadRows : public Rows {
public:
    ThreadRows(server::CapturePtr capture, const QString& sought) : capture_(std::move(capture)) {
        const server::ThreadIndex limit = server::indexLimitsOf(*capture_).threads;
        for (server::ThreadIndex thread = 1; thread < limit; ++thread) {
            const server::ThreadInfo info = server::describeThread(*capture_, thread);
            if (QString::fromStdString(info.name).contains(sought, Qt::CaseInsensitive) ||
                QString::number(info.systemId).startsWith(sought))
                threads_.push_back(thread);
        }
    }

    std::size_t size() const override { return threads_.size(); }
    std::uint64_t key(std::size_t row) const override { return threads_[row]; }
    Cell cell(std::size_t row, int) const override {
        return {.text = threadText(*capture_, threads_[row]),
                .note = QString::number(server::describeThread(*capture_, threads_[row]).systemId)};
    }

private:
    server::CapturePtr capture_;
    std::vector<server::ThreadIndex> threads_;
};

}  // namespace

void askThread(QWidget* parent, const server::CapturePtr& capture,
               const std::function<void(server::ThreadIndex)>& chosen) {
    auto* sought = new QLineEdit;
    sought->setAccessibleName("Thread");
    sought->setPlaceholderText("Part of a name, or an id");
    auto* table = new RowTable({{"Thread"}}, 24);
    table->horizontalHeader()->hide();
    table->setMarkColor(&Colors::accent);
    table->setPlaceholder("No thread has that name or id.");
    table->setFixedHeight(216);
    const auto list = [table, capture](const QString& text) {
        table->mark(std::nullopt, false);
        table->setListing(arrange(std::make_shared<ThreadRows>(capture, text.trimmed())));
        table->step(0);
    };
    QObject::connect(sought, &QLineEdit::textChanged, table, list);
    list({});

    auto* prompt = new Prompt(parent, "Filter by thread", {});
    prompt->addContent(sought);
    prompt->addContent(table);
    prompt->addButton("Cancel");
    prompt->addDefaultButton("Filter", [table, chosen] {
        const int row = table->currentIndex().row();
        if (row >= 0) chosen(table->rowModel().listing().rows->key(row));
    });
    sought->setFocus();
    prompt->open();
}

}  // namespace tidemark::viewer
