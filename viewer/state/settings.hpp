// What the viewer remembers between runs.
#pragma once

#include <QStringList>
#include <cstdint>

namespace tidemark::viewer {

// A splitter's saved state; empty if the user has never moved it.
QByteArray rememberedSplit(const QString& name);
void rememberSplit(const QString& name, const QByteArray& state);

bool rememberedDetailsShown();
void rememberDetailsShown(bool shown);

// Its command; empty until the user has given one.
QString rememberedEditor();
void rememberEditor(const QString& command);

// What a live capture may take on disk, or 0 for no limit. The command line's holds for one run.
std::uint64_t spoolBudget();
void rememberSpoolBudget(std::uint64_t bytes);
void setSpoolBudgetForThisRun(std::uint64_t bytes);

// Newest first; those that no longer exist are left out.
QStringList recentCaptures();
void rememberCapture(const QString& file);

}  // namespace tidemark::viewer
