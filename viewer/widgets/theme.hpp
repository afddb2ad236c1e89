// Colours and type. Meanings are told apart by blue against amber and by lightness, never by red
// against green alone.
#pragma once

#include <QColor>
#include <QFont>
#include <optional>
#include <string_view>

namespace tidemark::viewer {

struct Colors {
    QColor window;
    QColor surface;
    QColor raised;
    QColor border;
    QColor grid;
    QColor text;
    QColor muted;
    QColor faint;
    QColor accent;
    QColor onAccent;
    QColor highlight;  // the picked row, its bars and its share of the graph
    QColor warning;    // the same amber, as text
    QColor live;
    QColor freed;
    QColor reserved;
    QColor danger;
    bool dark = false;
};

const Colors& colors();
// The same for one name in every capture.
QColor colorOfName(std::string_view name);
QColor textColorOn(const QColor& background);
QColor faded(QColor color, double opacity);

enum class Type { Body, Strong, Small, Caption, Title, Display, Code };
QFont fontOf(Type type);

enum class ThemeChoice { System, Light, Dark };
std::optional<ThemeChoice> parseTheme(const QString& name);

ThemeChoice rememberedTheme();
void rememberTheme(ThemeChoice choice);

// Restyles the whole application.
void applyTheme(ThemeChoice choice);
ThemeChoice currentTheme();

}  // namespace tidemark::viewer
