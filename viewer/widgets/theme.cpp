#include "viewer/widgets/theme.hpp"

#include <QApplication>
#include <QFile>
#include <QPalette>
#include <QProxyStyle>
#include <QSettings>
#include <array>

#include "viewer/widgets/icons.hpp"

namespace tidemark::viewer {
namespace {

constexpr Colors kLight{
    .window = {0xf4, 0xf6, 0xf9},
    .surface = {0xff, 0xff, 0xff},
    .raised = {0xea, 0xee, 0xf3},
    .border = {0xd9, 0xe0, 0xe8},
    .grid = {0xec, 0xf0, 0xf4},
    .text = {0x17, 0x21, 0x2d},
    .muted = {0x4a, 0x57, 0x66},
    .faint = {0x63, 0x70, 0x7f},
    .accent = {0x0b, 0x74, 0xb0},
    .onAccent = {0xff, 0xff, 0xff},
    .highlight = {0xd9, 0x77, 0x0a},
    .warning = {0xa3, 0x56, 0x00},
    .live = {0x00, 0x5c, 0x56},
    .freed = {0xae, 0xb8, 0xc9},
    .reserved = {0x6e, 0x5e, 0xd5},
    .danger = {0xc8, 0x36, 0x3c},
};

constexpr Colors kDark{
    .window = {0x0f, 0x14, 0x1a},
    .surface = {0x15, 0x1b, 0x23},
    .raised = {0x21, 0x2a, 0x36},
    .border = {0x2a, 0x34, 0x42},
    .grid = {0x1e, 0x26, 0x31},
    .text = {0xe4, 0xea, 0xf1},
    .muted = {0xa6, 0xb3, 0xc2},
    .faint = {0x81, 0x90, 0xa2},
    .accent = {0x4c, 0xb8, 0xe6},
    .onAccent = {0x08, 0x1a, 0x26},
    .highlight = {0xf5, 0xb1, 0x4c},
    .warning = {0xf5, 0xb1, 0x4c},
    .live = {0x62, 0xe8, 0xcc},
    .freed = {0x55, 0x63, 0x7b},
    .reserved = {0x8f, 0x98, 0xff},
    .danger = {0xf5, 0x80, 0x92},
    .dark = true,
};

// As many as stay apart under each kind of colour blindness, and take text of one colour. Amber is
// kept for the highlight.
constexpr std::array<QRgb, 6> kLightNames{0xc6eafc, 0x87ae7e, 0x6ca8d8,
                                          0xeac6bd, 0xeaeab4, 0xcf90ab};
constexpr std::array<QRgb, 6> kDarkNames{0x3f78a2, 0x244e36, 0x48427e,
                                         0x87606c, 0x517e48, 0x752a5a};

const Colors* current = &kLight;
ThemeChoice currentChoice = ThemeChoice::System;

bool desktopIsDark() {
    QApplication::setPalette({});
    const QPalette desktop = QApplication::palette();
    return desktop.window().color().lightness() < desktop.windowText().color().lightness();
}

QPalette paletteOf(const Colors& c) {
    QPalette palette(c.text, c.raised, c.border, c.border, c.border, c.text, c.text, c.surface,
                     c.window);
    palette.setColor(QPalette::AlternateBase, c.window);
    palette.setColor(QPalette::Highlight, c.accent);
    palette.setColor(QPalette::HighlightedText, c.onAccent);
    palette.setColor(QPalette::PlaceholderText, c.faint);
    for (const auto role : {QPalette::Text, QPalette::WindowText, QPalette::ButtonText}) {
        palette.setColor(QPalette::Disabled, role, c.faint);
    }
    return palette;
}

QString styleSheetOf(const Colors& c) {
    QFile file(":/tidemark/viewer.qss");
    file.open(QFile::ReadOnly);
    QString sheet = QString::fromUtf8(file.readAll());
    const std::initializer_list<std::pair<const char*, QColor>> names{
        {"@window", c.window},
        {"@surface", c.surface},
        {"@raised", c.raised},
        {"@border", c.border},
        {"@text", c.text},
        {"@muted", c.muted},
        {"@faint", c.faint},
        {"@accent", c.accent},
        {"@onAccent", c.onAccent},
        {"@litAccent", c.accent.lighter(112)},
        {"@warning", c.warning},
        {"@tint", faded(c.accent, 0.15)},
        {"@warm", faded(c.highlight, 0.11)},
        {"@live", c.live},
        {"@danger", c.danger}};
    for (const auto& [name, color] : names) sheet.replace(name, color.name(QColor::HexArgb));
    return sheet;
}

QFont makeFont(const QStringList& families, int pixels, QFont::Weight weight = QFont::Normal) {
    QFont font(families);
    font.setPixelSize(pixels);
    font.setWeight(weight);
    font.setHintingPreference(QFont::PreferVerticalHinting);
    // With shaping, Inter would redraw "0x7f" as "0×7f", and "->" as an arrow.
    font.setStyleStrategy(
        QFont::StyleStrategy(QFont::NoSubpixelAntialias | QFont::PreferNoShaping));
    return font;
}

// Fusion with Tidemark's icons, for the dialogs that Qt draws itself.
class Style : public QProxyStyle {
public:
    Style() : QProxyStyle("Fusion") {}

    int styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                  QStyleHintReturn* extra) const override {
        if (hint == SH_DialogButtonBox_ButtonsHaveIcons || hint == SH_UnderlineShortcut) return 0;
        return QProxyStyle::styleHint(hint, option, widget, extra);
    }

    QIcon standardIcon(StandardPixmap icon, const QStyleOption* option,
                       const QWidget* widget) const override {
        switch (icon) {
            case SP_ArrowBack: return iconOf(Icon::Left);
            case SP_ArrowForward: return iconOf(Icon::Right);
            case SP_FileDialogToParent: return iconOf(Icon::Up);
            case SP_FileDialogNewFolder: return iconOf(Icon::Plus);
            case SP_FileDialogListView: return iconOf(Icon::Panel);
            case SP_FileDialogDetailedView: return iconOf(Icon::Menu);
            case SP_ComputerIcon:
            case SP_DriveHDIcon:
            case SP_DirHomeIcon:
            case SP_DirIcon: return iconOf(Icon::Open, &Colors::accent);
            case SP_FileIcon: return iconOf(Icon::File);
            case SP_MessageBoxWarning: return iconOf(Icon::Warning, &Colors::highlight);
            default: return QProxyStyle::standardIcon(icon, option, widget);
        }
    }
};

QStringList themeNames() { return {"system", "light", "dark"}; }

}  // namespace

const Colors& colors() { return *current; }

QColor colorOfName(std::string_view name) {
    std::uint32_t hash = 2166136261U;  // FNV-1a
    for (const unsigned char byte : name) hash = (hash ^ byte) * 16777619U;
    const auto& choices = current->dark ? kDarkNames : kLightNames;
    return choices[(hash >> 8) % choices.size()];
}

QColor textColorOn(const QColor& background) {
    return qGray(background.rgb()) > 140 ? kLight.text : kLight.surface;
}

QColor faded(QColor color, double opacity) {
    color.setAlphaF(static_cast<float>(opacity));
    return color;
}

QFont fontOf(Type type) {
    static const QStringList text{"Inter", "sans-serif"};
    static const std::array fonts{makeFont(text, 13),
                                  makeFont(text, 13, QFont::DemiBold),
                                  makeFont(text, 12),
                                  makeFont(text, 11, QFont::Medium),
                                  makeFont(text, 15, QFont::DemiBold),
                                  makeFont(text, 28, QFont::DemiBold),
                                  makeFont({"DejaVu Sans Mono", "monospace"}, 11)};
    return fonts.at(static_cast<std::size_t>(type));
}

void applyTheme(ThemeChoice choice) {
    if (qApp->styleSheet().isEmpty()) {
        QApplication::setStyle(new Style);
        QApplication::setFont(fontOf(Type::Body));
    }
    currentChoice = choice;
    const bool dark = choice == ThemeChoice::System ? desktopIsDark() : choice == ThemeChoice::Dark;
    current = dark ? &kDark : &kLight;
    QApplication::setPalette(paletteOf(*current));
    qApp->setStyleSheet(styleSheetOf(*current));
}

ThemeChoice currentTheme() { return currentChoice; }

std::optional<ThemeChoice> parseTheme(const QString& name) {
    const qsizetype index = themeNames().indexOf(name);
    return index < 0 ? std::nullopt : std::optional(static_cast<ThemeChoice>(index));
}

ThemeChoice rememberedTheme() {
    return parseTheme(QSettings().value("theme").toString()).value_or(ThemeChoice::System);
}

void rememberTheme(ThemeChoice choice) {
    QSettings().setValue("theme", themeNames().at(static_cast<int>(choice)));
}

}  // namespace tidemark::viewer
