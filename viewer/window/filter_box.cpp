#include "viewer/window/filter_box.hpp"

#include <QKeyEvent>
#include <QMenu>

#include "server/base/error.hpp"
#include "server/base/quantities.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

QLineEdit* sizeBox(const QString& name, std::uint64_t bytes, std::uint64_t unset) {
    auto* box = new QLineEdit(bytes == unset ? "" : QString::number(bytes));
    box->setAccessibleName(name);
    box->setPlaceholderText(name);
    return box;
}

std::uint64_t sizeIn(const QLineEdit& box, std::uint64_t unset) {
    const std::string text = box.text().trimmed().toStdString();
    return text.empty() ? unset : server::parseSize(text, box.accessibleName().toStdString());
}

}  // namespace

FilterBox::FilterBox(Workspace& workspace) : workspace_(workspace), menu_(new QMenu(this)) {
    setObjectName("search");
    setFont(fontOf(Type::Small));
    setAccessibleName("Filter");
    setPlaceholderText("Filter every view");
    setToolTip("Part of a function, file, label, owner, zone or pool (/)");
    addAction(iconOf(Icon::Search, &Colors::faint), LeadingPosition);

    fillOnShow(*menu_, [this](QMenu& empty) { fillMenu(empty); });
    QAction* more = addAction(iconOf(Icon::Filter), TrailingPosition);
    more->setToolTip("Filter by pool, thread or size (Down)");
    connect(more, &QAction::triggered, this, &FilterBox::showMenu);

    connect(this, &QLineEdit::textChanged, this, [this] {
        change([this](server::Filter& filter) { filter.text = text().trimmed().toStdString(); });
    });
    connect(&workspace.lens, &Lens::filterChanged, this, [this] {
        const QString sought = QString::fromStdString(workspace_.lens.filter().text);
        if (sought != text().trimmed()) setText(sought);
    });
}

void FilterBox::change(const std::function<void(server::Filter&)>& edit) {
    server::Filter filter = workspace_.lens.filter();
    edit(filter);
    workspace_.lens.setFilter(filter);
}

void FilterBox::fillMenu(QMenu& menu) {
    addPools(*menu.addMenu("Pool"));
    menu.addAction("Thread…", this, [this] {
        askThread(this, workspace_.document.capture(),
                  [this](server::ThreadIndex thread) { setThread(thread); });
    });
    if (workspace_.lens.filter().thread != 0)
        menu.addAction("Any thread", this, [this] { setThread(0); });
    menu.addAction("Size…", this, [this] { askSizes(); });
    menu.addSeparator();
    menu.addAction("Clear the filter", this, [this] { workspace_.lens.setFilter({}); })
        ->setEnabled(!workspace_.lens.filter().empty());
}

void FilterBox::addPools(QMenu& menu) {
    const std::vector<server::PoolId>& chosen = workspace_.lens.filter().pools;
    addChoice(menu, "Any", chosen.empty(),
              [this] { change([](server::Filter& filter) { filter.pools.clear(); }); });
    for (const server::PoolInfo& pool : workspace_.document.overview().pools) {
        const server::PoolId id = pool.definition.id;
        addChoice(menu, viewer::displayText(pool.definition.name),
                  std::ranges::count(chosen, id) > 0, [this, id] {
                      change([id](server::Filter& filter) {
                          if (std::erase(filter.pools, id) == 0) filter.pools.push_back(id);
                      });
                  });
    }
}

void FilterBox::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Down) return showMenu();
    QLineEdit::keyPressEvent(event);
}

void FilterBox::showMenu() { menu_->popup(mapToGlobal(QPoint(0, height() + 2))); }

void FilterBox::setThread(server::ThreadIndex thread) {
    change([thread](server::Filter& filter) { filter.thread = thread; });
}

void FilterBox::askSizes() {
    static const server::Filter kAny;
    QLineEdit* least = sizeBox("At least", workspace_.lens.filter().minSize, kAny.minSize);
    QLineEdit* most = sizeBox("At most", workspace_.lens.filter().maxSize, kAny.maxSize);
    auto* boxes = new QWidget;
    QBoxLayout* layout = row(boxes, {}, 8);
    layout->addWidget(least);
    layout->addWidget(most);

    auto* prompt =
        new Prompt(this, "Filter by size", "Of one block, such as 4096, 64K or 1.5 MiB.");
    prompt->addContent(boxes);
    prompt->addButton("Cancel");
    prompt->addDefaultButton("Filter", [this, least, most] {
        try {
            change([&](server::Filter& filter) {
                filter.minSize = sizeIn(*least, kAny.minSize);
                filter.maxSize = sizeIn(*most, kAny.maxSize);
            });
        } catch (const server::Error& error) {
            showMessage(window(), "That is not a size",
                        viewer::displayText(std::string(error.what())));
        }
    });
    least->setFocus();
    prompt->open();
}

}  // namespace tidemark::viewer
