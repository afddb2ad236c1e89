#include "viewer/theme/style.hpp"

#include <QProxyStyle>

#include "viewer/theme/icons.hpp"

namespace tidemark::viewer {
namespace {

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

}  // namespace

QStyle* makeStyle() { return new Style; }

}  // namespace tidemark::viewer
