#include "viewer/timeline/series_colors.hpp"

#include <QByteArray>
#include <array>
#include <bitset>

#include "viewer/theme/theme.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array<QRgb, kSeriesColors> kLightSeries{0x1f7fc4, 0xd1568c, 0x159a82, 0x8364d6,
                                                       0x7c9a22, 0xc4583f, 0x3d4fb5, 0x1aa6bd};
constexpr std::array<QRgb, kSeriesColors> kDarkSeries{0x55aef0, 0xf08ab8, 0x45c9a5, 0xb69cf5,
                                                      0xb0cf62, 0xf0866f, 0x7786f2, 0x7fe0ec};

}  // namespace

QColor colorOfSeries(std::size_t place) {
    return (colors().dark ? kDarkSeries : kLightSeries)[place % kSeriesColors];
}

std::vector<std::size_t> BandColors::place(const std::vector<Band>& bands) {
    std::vector<std::size_t> places(bands.size(), kSeriesColors);
    std::bitset<kSeriesColors> taken;
    for (std::size_t i = 0; i < bands.size(); ++i) {
        const auto known = places_.find(bands[i].key);
        if (known != places_.end() && !taken[known->second]) taken.set(places[i] = known->second);
    }
    for (std::size_t i = 0; i < bands.size(); ++i) {
        if (places[i] != kSeriesColors) continue;
        std::size_t place = qChecksum(QByteArrayView(bands[i].name)) % kSeriesColors;
        while (taken[place] && !taken.all()) place = (place + 1) % kSeriesColors;
        taken.set(places_[bands[i].key] = places[i] = place);
    }
    return places;
}

}  // namespace tidemark::viewer
