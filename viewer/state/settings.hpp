// What the viewer remembers between runs.
#pragma once

#include <QStringList>
#include <optional>

namespace tidemark::viewer {

enum class ThemeChoice { System, Light, Dark };
std::optional<ThemeChoice> parseTheme(const QString& name);

ThemeChoice rememberedTheme();
void rememberTheme(ThemeChoice choice);

// Newest first; those that no longer exist are left out.
QStringList recentCaptures();
void rememberCapture(const QString& file);

}  // namespace tidemark::viewer
