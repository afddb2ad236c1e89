// That colours with a meaning can be told apart and read, also by the colour-blind.
#include <gtest/gtest.h>
#include <QVector3D>
#include <cmath>

#include "harness.hpp"
#include "viewer/widgets/series_colors.hpp"

namespace tidemark::viewer {
namespace {

struct Vision {
    const char* name;
    std::array<QVector3D, 3> rows;  // from linear RGB to linear RGB
};

// The last three are those of Machado, Oliveira and Fernandes (2009), at full severity.
constexpr std::array<Vision, 4> kVisions{
    {{"normal", {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}},
     {"protanopia",
      {{{0.152F, 1.053F, -0.205F}, {0.115F, 0.786F, 0.099F}, {-0.004F, -0.048F, 1.052F}}}},
     {"deuteranopia",
      {{{0.367F, 0.861F, -0.228F}, {0.280F, 0.673F, 0.047F}, {-0.012F, 0.043F, 0.969F}}}},
     {"tritanopia",
      {{{1.256F, -0.077F, -0.179F}, {-0.078F, 0.931F, 0.148F}, {0.005F, 0.691F, 0.304F}}}}}};

// Its CIE XYZ as `vision` sees it, where white is 1 in each.
QVector3D xyzOf(const QColor& color, const Vision& vision) {
    const auto linear = [](float value) {
        return value <= 0.04045F ? value / 12.92F : std::pow((value + 0.055F) / 1.055F, 2.4F);
    };
    const QVector3D given(linear(color.redF()), linear(color.greenF()), linear(color.blueF()));
    QVector3D seen;
    for (int i = 0; i < 3; ++i)
        seen[i] = std::clamp(QVector3D::dotProduct(vision.rows.at(i), given), 0.0F, 1.0F);
    return {QVector3D::dotProduct(seen, {0.4339F, 0.3762F, 0.1899F}),
            QVector3D::dotProduct(seen, {0.2126F, 0.7152F, 0.0722F}),
            QVector3D::dotProduct(seen, {0.0177F, 0.1095F, 0.8728F})};
}

// In CIELAB, where about 2 can just be seen.
float distanceOf(const QColor& a, const QColor& b, const Vision& vision) {
    const auto labOf = [&](const QColor& color) {
        QVector3D f = xyzOf(color, vision);
        for (int i = 0; i < 3; ++i)
            f[i] = f[i] > 0.008856F ? std::cbrt(f[i]) : 7.787F * f[i] + 16.0F / 116;
        return QVector3D(116 * f.y(), 500 * (f.x() - f.y()), 200 * (f.y() - f.z()));
    };
    return labOf(a).distanceToPoint(labOf(b));
}

// As WCAG defines it.
float contrastOf(const QColor& a, const QColor& b) {
    const float ratio = (xyzOf(a, kVisions[0]).y() + 0.05F) / (xyzOf(b, kVisions[0]).y() + 0.05F);
    return std::max(ratio, 1 / ratio);
}

void expectApart(const std::vector<QColor>& together) {
    for (const Vision& vision : kVisions) {
        for (std::size_t a = 0; a < together.size(); ++a) {
            for (std::size_t b = 0; b < a; ++b) {
                EXPECT_GE(distanceOf(together[a], together[b], vision), 15)
                    << vision.name << ": " << qPrintable(together[a].name()) << " and "
                    << qPrintable(together[b].name());
            }
        }
    }
}

TEST(Colors, TheSimulationConfusesRedAndGreen) {
    EXPECT_GT(distanceOf({0xc2, 0x30, 0x4c}, {0x1e, 0x80, 0x40}, kVisions[0]), 80);
    EXPECT_LT(distanceOf({0xc2, 0x30, 0x4c}, {0x1e, 0x80, 0x40}, kVisions[2]), 10);
    EXPECT_NEAR(contrastOf(Qt::black, Qt::white), 21, 0.01);
}

TEST(Colors, StayApartAndLegibleInBothThemes) {
    startQt();
    for (const ThemeChoice theme : {ThemeChoice::Light, ThemeChoice::Dark}) {
        applyTheme(theme);
        const Colors& c = colors();
        expectApart({c.accent, c.highlight, c.live, c.freed, c.reserved, c.danger, c.surface});
        std::vector<QColor> bands{c.highlight, c.freed, c.surface};
        for (std::size_t i = 0; i < kSeriesColors; ++i) bands.push_back(colorOfSeries(i));
        expectApart(bands);
        std::vector<QColor> parts;
        for (std::size_t kind = 0; kind < protocol::kResidentKinds; ++kind)
            parts.push_back(colorOfResident(static_cast<protocol::ResidentKind>(kind)));
        expectApart(parts);
        std::vector<QColor> boxes{c.highlight, c.accent};
        for (char name = 'A'; name <= 'z'; ++name) {
            const QColor box = colorOfName(std::string(1, name));
            if (std::ranges::count(boxes, box) == 0) boxes.push_back(box);
            EXPECT_GE(contrastOf(textColorOn(box), box), 4.5) << qPrintable(box.name());
        }
        EXPECT_EQ(boxes.size(), 8U);
        expectApart(boxes);
        for (const QColor& ink :
             {c.text, c.muted, c.faint, c.accent, c.warning, c.live, c.danger}) {
            for (const QColor& paper : {c.surface, c.window})
                EXPECT_GE(contrastOf(ink, paper), 4.5) << qPrintable(ink.name());
        }
    }
}

}  // namespace
}  // namespace tidemark::viewer
