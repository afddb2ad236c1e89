// Asks for an export's options and file, and writes it off the UI thread.
#include <QMenu>
#include <QProgressBar>
#include <array>

#include "server/output/export/export.hpp"
#include "viewer/state/query_runner.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/window/progress_page.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::chrono::milliseconds kProgressInterval{50};

struct ExportOutcome {
    server::Exported exported;
    QString error;
};

void reportExport(QWidget* parent, const ExportOutcome& outcome) {
    if (!outcome.error.isEmpty()) return showMessage(parent, "Nothing was exported", outcome.error);
    QStringList lines;
    for (const std::filesystem::path& file : outcome.exported.files)
        lines.append(displayText(file.string()));
    for (const std::string& warning : outcome.exported.warnings)
        lines.append('\n' + displayText(warning));
    showMessage(parent, "Exported", lines.join('\n'));
}

// The export ends with the prompt, which owns its runner.
void exportWithProgress(QWidget* page, Document& document, const server::ExportOptions& options,
                        const QString& file) {
    auto* prompt = new Prompt(page, "Exporting", displayText(file));
    QProgressBar* bar = busyBar();
    bar->setMaximum(100);
    prompt->addContent(bar);
    prompt->addButton("Cancel");
    const auto percent = std::make_shared<std::atomic<int>>(0);
    auto* poll = new QTimer(prompt);
    QObject::connect(poll, &QTimer::timeout, bar, [bar, percent] { bar->setValue(*percent); });
    poll->start(kProgressInterval);

    auto* runner = new QueryRunner(document);
    runner->setParent(prompt);
    QObject::connect(prompt, &Prompt::finished, runner, &QueryRunner::cancel);
    runner->run(
        Urgency::User,
        [options, path = file.toStdString(), percent](const server::CapturePtr& capture,
                                                      const std::stop_token& stop) {
            try {
                return ExportOutcome{
                    server::exportCapture(*capture, options, path, stop,
                                          [&](double done) { *percent = qRound(100 * done); })};
            } catch (const std::exception& error) {
                return ExportOutcome{.error = displayText(std::string(error.what()))};
            }
        },
        [page, prompt](const ExportOutcome& outcome) {
            prompt->accept();
            reportExport(page->window(), outcome);
        });
    prompt->open();
}

void askExportFile(QWidget* page, Document& document, const server::ExportFormatInfo& format,
                   server::ExportOptions options) {
    options.format = format.format;
    options.sources = filesOf({document.source()});
    const QString title = displayText(format.title);
    askDerivedFile(page, document, "Export: " + title, title, displayText(format.extension),
                   [page, &document, options](const QString& file) {
                       exportWithProgress(page, document, options, file);
                   });
}

using Variants = std::vector<std::pair<QString, server::ExportOptions>>;

Variants variantsOf(const server::ExportFormatInfo& format, const server::Overview& overview) {
    using Weight = server::FoldedWeight;
    if (format.format == server::ExportFormat::Folded) {
        Variants weights{{"Bytes at the peak", {.weight = Weight::PeakBytes}},
                         {"Bytes live at the end", {.weight = Weight::LiveBytes}},
                         {"Bytes allocated", {.weight = Weight::AllocatedBytes}},
                         {"Number of allocations", {.weight = Weight::Allocations}}};
        std::erase_if(weights, [&](const auto& variant) {
            return !server::knowsWeight(overview, *variant.second.weight);
        });
        return weights;
    }
    Variants variants;
    variants.reserve(overview.pools.size() + 2);
    variants.push_back({"Everything", {}});
    const auto isDevice = [](const protocol::Totals& place) {
        return place.key != protocol::kHost;
    };
    if (format.takesPerDevice && std::ranges::any_of(overview.places, isDevice))
        variants.push_back({"One file for each device", {.perDevice = true}});
    if (format.takesPool && overview.pools.size() > 1) {
        for (const server::PoolInfo& pool : overview.pools) {
            const std::string& name = pool.definition.name;
            variants.push_back({"Only the pool " + displayText(name), {.pool = name}});
        }
    }
    return variants;
}

}  // namespace

void addExports(QMenu& menu, QWidget* page, Document& document) {
    for (const server::ExportFormatInfo& format : server::exportFormats()) {
        const QString title = displayText(format.title);
        const Variants variants = variantsOf(format, document.overview());
        QMenu* parent = variants.size() > 1 ? menu.addMenu(title) : &menu;
        for (const auto& variant : variants) {
            parent->addAction(menuText(variants.size() > 1 ? variant.first : title) + "…", page,
                              [page, &document, format, options = variant.second] {
                                  askExportFile(page, document, format, options);
                              });
        }
    }
}

}  // namespace tidemark::viewer
