// What the viewer remembers between runs.
#pragma once

#include <QStringList>
#include <optional>

namespace tidemark::viewer {

enum class ThemeChoice { System, Light, Dark };
std::optional<ThemeChoice> parseTheme(const QString& name);

ThemeChoice rememberedTheme();
void rememberTheme(ThemeChoice choice);

// A splitter's saved state; empty if the user has never moved it.
QByteArray rememberedSplit(const QString& name);
void rememberSplit(const QString& name, const QByteArray& state);

// Newest first; those that no longer exist are left out.
QStringList recentCaptures();
void rememberCapture(const QString& file);

}  // namespace tidemark::viewer
