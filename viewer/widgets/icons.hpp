// Line icons, drawn at the screen's resolution in the theme's colours.
#pragma once

#include <QIcon>

#include "viewer/widgets/theme.hpp"

namespace tidemark::viewer {

enum class Icon {
    Back,
    Open,
    Save,
    Pause,
    Play,
    Stop,
    Reconnect,
    Menu,
    Search,
    Filter,
    Close,
    Enlarge,

    Up,
    Down,
    Left,
    Right,
    Plus,
    Minus,
    Fit,
    Panel,
    Warning,
    File,
    Pulse,
    Scan,
};

QIcon iconOf(Icon icon, QColor Colors::*color = &Colors::muted);
void paintIcon(QPainter& painter, Icon icon, const QRect& box, const QColor& color);
QIcon logo();

}  // namespace tidemark::viewer
