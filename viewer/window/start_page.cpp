#include "viewer/window/start_page.hpp"

#include <QDateTime>
#include <QFileInfo>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollArea>
#include <map>

#include "server/output/report/job_answers.hpp"
#include "server/source/session/discovery.hpp"
#include "server/source/session/own_processes.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/entry_button.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

// An app that is killed leaves no trace that could be watched for.
constexpr std::chrono::milliseconds kPollInterval{1000};
constexpr int kPageWidth = 880;

QBoxLayout* buildBanner() {
    auto* mark = new QLabel;
    mark->setPixmap(logo().pixmap(QSize(56, 56), mark->devicePixelRatio()));
    QBoxLayout* words = column(nullptr);
    words->addWidget(new Label("Tidemark", Type::Display));
    words->addWidget(
        new Label("See where a running program's memory goes.", Type::Body, Tone::Muted));
    QBoxLayout* banner = row(nullptr, {}, 16);
    banner->addWidget(mark);
    banner->addLayout(words, 1);
    return banner;
}

QWidget* buildHint(const QString& title, const QString& text, const QString& snippet) {
    auto* hint = new QWidget;
    QBoxLayout* layout = column(hint, {10, 8, 10, 0}, 6);
    layout->addWidget(new Label(title));
    layout->addWidget(paragraph(text));
    layout->addSpacing(6);
    auto* code = new Label(snippet, Type::Code, Tone::Muted);
    code->setObjectName("snippet");
    code->setTextInteractionFlags(Qt::TextSelectableByMouse);
    layout->addWidget(code);
    return hint;
}

QWidget* buildCard(const QString& title, QWidget* list, QBoxLayout* footer) {
    QWidget* card = styledBox("card");
    card->setMaximumHeight(400);
    auto* heading = new Label(title, Type::Title);
    heading->setContentsMargins(10, 0, 10, 0);
    footer->setContentsMargins(10, 0, 10, 0);
    QBoxLayout* layout = column(card, {10, 18, 10, 20}, 10);
    layout->addWidget(heading);
    layout->addWidget(list, 1);
    layout->addLayout(footer);
    return card;
}

void removeAll(QBoxLayout& layout) {
    while (const std::unique_ptr<QLayoutItem> item{layout.takeAt(0)}) {
        item->widget()->hide();
        item->widget()->deleteLater();
    }
}

}  // namespace

QString nameOf(const protocol::Advert& app) {
    return dotted({displayText(app.name), app.rank < 0 ? "" : QString("rank %1").arg(app.rank)});
}

StartPage::StartPage(Opener open, const std::function<void()>& browse,
                     const std::function<void()>& attach, Recoverer recover)
    : open_(std::move(open)),
      recover_(std::move(recover)),
      apps_(buildList(buildHint("No app is waiting for a viewer.",
                                "Start any program like this, or one that has the macros and links "
                                "Tidemark::client. It will appear here by itself.",
                                "tidemark run -- ./app"))),
      captures_(buildList(buildHint("No captures yet.",
                                    "Save one from a live app, or have the app write its own.",
                                    "TIDEMARK_OUTPUT=run.tide ./app"))) {
    setStyleName(*this, "start");
    setFocusPolicy(Qt::ClickFocus);
    auto* openButton = new QPushButton("Open a capture…");
    connect(openButton, &QPushButton::clicked, this, browse);
    QBoxLayout* openRow = row(nullptr, {}, 12);
    openRow->addWidget(openButton);
    openRow->addWidget(new Label("or drop one or more files here", Type::Small, Tone::Faint), 1);
    captureCard_ = buildCard("Recent captures", captures_.widget, openRow);

    auto* attachButton = new QPushButton("Attach to a running process…");
    connect(attachButton, &QPushButton::clicked, this, attach);
    QBoxLayout* ways = column(nullptr, {}, 8);
    ways->addLayout(buildAddressRow());
    ways->addWidget(attachButton);

    QBoxLayout* cards = row(nullptr, {}, 20);
    cards->addWidget(buildCard("Running apps", apps_.widget, ways), 1);
    cards->addWidget(captureCard_, 1);
    auto* page = new QWidget;
    page->setMaximumSize(kPageWidth, 490);
    QBoxLayout* content = column(page, {}, 28);
    content->addLayout(buildBanner());
    content->addLayout(cards, 1);
    row(this, {24, 24, 24, 56})->addWidget(page);

    connect(&poll_, &QTimer::timeout, this, &StartPage::refreshApps);
}

StartPage::EntryList StartPage::buildList(QWidget* whenEmpty) {
    QBoxLayout* entries = column(nullptr);
    QWidget* content = styledBox("scrolled");
    QBoxLayout* layout = column(content);
    layout->addWidget(whenEmpty);
    layout->addLayout(entries);
    layout->addStretch();
    auto* area = new QScrollArea;
    area->setWidget(content);
    area->setWidgetResizable(true);
    area->setFocusPolicy(Qt::NoFocus);
    return {area, entries, whenEmpty};
}

QBoxLayout* StartPage::buildAddressRow() {
    auto* address = new QLineEdit;
    address->setObjectName("address");
    address->setAccessibleName("Address");
    address->setPlaceholderText("host:port, such as localhost:8187");
    auto* button = new QPushButton("Connect");
    button->setObjectName("primary");
    connect(address, &QLineEdit::returnPressed, button, &QPushButton::click);
    connect(button, &QPushButton::clicked, this, [this, address] {
        const QString typed = address->text().trimmed();
        if (typed.isEmpty()) {
            address->setFocus();
        } else if (const auto app = protocol::parseEndpoint(typed.toStdString())) {
            open_({Source{.app = app}});
        } else {
            showMessage(window(), "That is not an address",
                        "Give a host and a port, such as localhost:8187 or [::1]:8187.");
        }
    });
    QBoxLayout* layout = row(nullptr, {}, 8);
    layout->addWidget(address, 1);
    layout->addWidget(button);
    return layout;
}

void StartPage::setDropping(bool dropping) {
    setStyleProperty(*captureCard_, "dropping", dropping);
}

void StartPage::showEvent(QShowEvent*) {
    refreshApps();
    refreshCaptures();
    poll_.start(kPollInterval);
}

void StartPage::hideEvent(QHideEvent*) { poll_.stop(); }

void StartPage::addEntry(const EntryList& list, EntryButton* entry,
                         const std::vector<Source>& sources) {
    connect(entry, &EntryButton::clicked, this, [this, sources] { open_(sources); });
    list.entries->addWidget(entry);
}

// Ranks that are recorded one by one have only their command in common.
void StartPage::addRanks(const std::vector<protocol::Advert>& apps) {
    std::map<std::string, std::vector<Source>> jobs;
    for (const protocol::Advert& app : apps) {
        if (app.rank >= 0) jobs[app.commandLine].push_back(sourceOf(app));
    }
    for (const auto& [command, ranks] : jobs) {
        if (ranks.size() < 2) continue;
        addEntry(apps_,
                 new EntryButton(Icon::Pulse, "All " + counted(ranks.size(), "rank"),
                                 displayText(command), "overlaid"),
                 ranks);
    }
}

// `processes` are oldest first. There may be none if the recording goes on in the `background`.
void StartPage::addRun(const std::vector<protocol::Advert>& processes,
                       const protocol::Advert* background) {
    const protocol::Advert& root = background ? *background : processes.front();
    const QString detail = background ? "Recording in the background to " + displayText(root.output)
                                      : displayText(root.commandLine);
    auto* entry = new EntryButton(
        Icon::Pulse, displayText(root.name), detail,
        processes.empty() ? "" : displayText(server::formatProcesses(processes.size())));
    connect(entry, &EntryButton::clicked, this, [this, processes, file = root.output] {
        if (processes.empty()) return open_({Source{.file = QString::fromStdString(file)}});
        open_({sourceOf(std::ranges::max(processes, {}, [](const protocol::Advert& process) {
            return server::residentBytesOf(process.pid);
        }))});
    });
    apps_.entries->addWidget(entry);
}

void StartPage::refreshApps() {
    std::vector<protocol::Advert> apps = server::runningApps();
    const std::vector<protocol::Advert> background = server::backgroundRecordings();
    QStringList identities;
    for (const auto* adverts : {&std::as_const(apps), &background}) {
        for (const protocol::Advert& app : *adverts)
            identities.append(QString("%1 %2 %3").arg(app.pid).arg(app.port).arg(app.startUnixNs));
    }
    if (std::exchange(shownApps_, identities) == identities) return;
    removeAll(*apps_.entries);
    apps_.whenEmpty->setVisible(identities.empty());

    std::map<std::uint32_t, std::vector<protocol::Advert>> runs;  // by collector
    for (const protocol::Advert& app : apps)
        if (app.collector != 0) runs[app.collector].insert(runs[app.collector].begin(), app);
    for (const protocol::Advert& recording : background) runs[recording.collector];
    for (const auto& run : runs) {
        const auto recording =
            std::ranges::find(background, run.first, &protocol::Advert::collector);
        if (run.second.size() == 1 && recording == background.end()) continue;
        addRun(run.second, recording == background.end() ? nullptr : &*recording);
        std::erase_if(apps,
                      [&](const protocol::Advert& app) { return app.collector == run.first; });
    }

    std::ranges::stable_sort(apps, {}, [](const protocol::Advert& app) {
        return static_cast<std::uint32_t>(app.rank);  // those with none come last
    });
    addRanks(apps);
    for (const protocol::Advert& app : apps) {
        const QString aside =
            dotted({QString("pid %1").arg(app.pid), QString("port %1").arg(app.port)});
        addEntry(apps_,
                 new EntryButton(Icon::Pulse, nameOf(app), displayText(app.commandLine), aside),
                 {sourceOf(app)});
    }
    chainTabOrder(*this);
}

void StartPage::refreshCaptures() {
    const QStringList files = recentCaptures();
    removeAll(*captures_.entries);
    const std::vector<server::AbandonedCapture> left = server::abandonedCaptures();
    captures_.whenEmpty->setVisible(files.empty() && left.empty());
    for (const server::AbandonedCapture& capture : left) {
        auto* entry =
            new EntryButton(Icon::Warning, displayText(capture.process.name),
                            "Recovered after a crash, and not yet saved", bytesText(capture.bytes));
        connect(entry, &EntryButton::clicked, this, [this, capture] { recover_(capture); });
        captures_.entries->addWidget(entry);
    }
    for (const QString& file : files) {
        const QFileInfo info(file);
        const QString aside =
            dotted({bytesText(info.size()), info.lastModified().toString("d MMM hh:mm")});
        addEntry(captures_,
                 new EntryButton(Icon::File, displayText(info.fileName()), displayText(info.path()),
                                 aside),
                 {Source{.file = file}});
    }
    chainTabOrder(*this);
}

}  // namespace tidemark::viewer
