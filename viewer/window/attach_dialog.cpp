#include "viewer/window/attach_dialog.hpp"

#include <QDir>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>

#include "server/source/session/discovery.hpp"
#include "server/source/session/own_processes.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/window/progress_page.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr QSize kProcessTableSize{780, 300};

// A row's key is its pid.
class OwnProcessRows : public Rows {
public:
    OwnProcessRows(std::vector<server::OwnProcess> processes, const QString& sought)
        : processes_(std::move(processes)) {
        std::erase_if(processes_, [&](const server::OwnProcess& process) {
            return !QString::fromStdString(process.name + ' ' + process.commandLine)
                        .contains(sought, Qt::CaseInsensitive) &&
                   !QString::number(process.pid).startsWith(sought);
        });
        std::stable_partition(processes_.begin(), processes_.end(), [&](const auto& process) {
            return QString::number(process.pid) == sought;
        });
    }

    std::size_t size() const override { return processes_.size(); }
    std::uint64_t key(std::size_t row) const override { return processes_[row].pid; }
    Cell cell(std::size_t row, int column) const override {
        const server::OwnProcess& process = processes_[row];
        if (column == 1) return {.text = QString::number(process.pid), .dim = true};
        if (column == 2) return bytesCell(process.residentBytes);
        const QString command = displayText(process.commandLine);
        return {.text = displayText(process.name), .note = command, .tooltip = command};
    }

private:
    std::vector<server::OwnProcess> processes_;
};

// Those that are recorded already are on the start page.
std::vector<server::OwnProcess> attachableProcesses() {
    std::vector<server::OwnProcess> processes = server::ownProcesses();
    for (const protocol::Advert& app : server::runningApps()) {
        std::erase_if(processes, [&](const server::OwnProcess& process) {
            return process.pid == app.pid || process.pid == app.collector;
        });
    }
    return processes;
}

QString folderForAttachedCapture() {
    const QStringList recent = recentCaptures();
    for (const QString& folder :
         {recent.empty() ? "" : QFileInfo(recent.front()).absolutePath(), QDir::currentPath()}) {
        if (const QFileInfo info(folder); info.isDir() && info.isWritable()) return folder;
    }
    return QDir::homePath();
}

// The command leaves the process if the prompt is cancelled.
void attachWithProgress(QWidget* parent, const QString& program, const server::OwnProcess& process,
                        const QString& folder, const Attached& attached) {
    const QString title = displayText(process.name) + QString(" (pid %1)").arg(process.pid);
    const auto refuse = [parent, title](const QString& cause) {
        showMessage(parent, "Could not attach to " + title, cause);
    };
    const auto held = std::make_shared<std::unique_ptr<Attachment>>();
    try {
        *held = std::make_unique<Attachment>(
            program, process.pid, QDir(folder).filePath(datedStem(process.name) + ".tide"));
    } catch (const server::Error& error) {
        return refuse(displayText(std::string(error.what())));
    }
    auto* prompt = new Prompt(parent, "Attaching to " + title, {});
    prompt->addContent(busyBar());
    prompt->addButton("Cancel");
    QObject::connect(prompt, &Prompt::finished, prompt, [held] { held->reset(); });
    (*held)->onRefused = [prompt, refuse](const QString& cause) {
        prompt->reject();
        refuse(cause);
    };
    (*held)->onListening = [prompt, attached, slot = held.get()](const protocol::Advert& app) {
        std::unique_ptr<Attachment> attachment = std::move(*slot);
        prompt->accept();
        attached(app, std::move(attachment));
    };
    prompt->open();
}

}  // namespace

void askProcessToAttach(QWidget* parent, const QString& program, const Attached& attached) {
    const std::vector<server::OwnProcess> processes = attachableProcesses();
    const QString folder = folderForAttachedCapture();
    auto* sought = new QLineEdit;
    sought->setAccessibleName("Process");
    sought->setPlaceholderText("Part of a name or a command, or a pid");
    auto* table = new RowTable({{"Process"}, {"Pid", 84, true}, {"Resident", 110, true}}, 24);
    table->setMarkColor(&Colors::accent);
    table->setPlaceholder("None of your processes has that name or pid.");
    table->setFixedSize(kProcessTableSize);

    auto* prompt = new Prompt(
        parent, "Attach to a running process",
        "It is recorded from now on, and keeps running when you detach. The capture is saved in " +
            displayText(folder) + '.');
    prompt->addContent(sought);
    prompt->addContent(table);
    prompt->addButton("Cancel");
    QPushButton* attach = prompt->addButton("Attach", [=] {
        const std::uint64_t pid =
            table->rowModel().listing().rows->key(table->currentIndex().row());
        attachWithProgress(parent, program,
                           *std::ranges::find(processes, pid, &server::OwnProcess::pid), folder,
                           attached);
    });
    attach->setDefault(true);
    table->onChosen = [table, attach](std::optional<std::size_t>) {
        attach->setEnabled(table->currentIndex().isValid());
    };
    const auto list = [table, attach, processes](const QString& text) {
        attach->setEnabled(false);
        table->mark(std::nullopt, false);
        table->setListing(arrange(std::make_shared<OwnProcessRows>(processes, text.trimmed())));
        // Nothing is chosen unasked, so that a stray Enter attaches to nothing.
        if (!text.isEmpty()) table->step(0);
    };
    QObject::connect(sought, &QLineEdit::textChanged, table, list);
    list({});
    sought->setFocus();
    prompt->open();
}

}  // namespace tidemark::viewer
