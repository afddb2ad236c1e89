#include "viewer/widgets/series_colors.hpp"

#include <QByteArray>
#include <array>
#include <bitset>

#include "viewer/widgets/theme.hpp"

namespace tidemark::viewer {
namespace {

// They differ in lightness too, so that each kind of colour blindness leaves them apart.
constexpr std::array<QRgb, kSeriesColors> kLightSeries{0x3974b3, 0xb64e85, 0x3fa679, 0x56339f,
                                                       0x4d6600, 0x81312c, 0x183e6d, 0x8d80f0};
constexpr std::array<QRgb, kSeriesColors> kDarkSeries{0x51b3fb, 0xeb7eb2, 0x60e9b6, 0x9975c1,
                                                      0xc2e487, 0xea715f, 0x687fee, 0xa4e9f4};

}  // namespace

QColor colorOfSeries(std::size_t place) {
    return (colors().dark ? kDarkSeries : kLightSeries)[place % kSeriesColors];
}

QColor colorOfMember(std::optional<std::size_t> place) {
    return place ? colorOfSeries(*place) : colors().freed;
}

QColor colorOfResident(protocol::ResidentKind kind) {
    using enum protocol::ResidentKind;
    switch (kind) {
        case LiveBlocks: return colorOfSeries(0);
        case AllocatorFree: return colorOfSeries(1);
        case OpaqueHeap: return colorOfSeries(2);
        case AllocatorOverhead: return colorOfSeries(3);
        case Stacks: return colorOfSeries(4);
        case Copied: return colorOfSeries(5);
        case Shared: return colorOfSeries(6);
        case Mappings: return colorOfSeries(7);
        case Inherited: return QRgb{colors().dark ? 0x965757U : 0xd5c06cU};
        case Files: return colors().freed;
        case Globals: return QRgb{colors().dark ? 0x6c2d96U : 0x96c0ffU};
        case Unexplained: break;
    }
    return QRgb{colors().dark ? 0x961818U : 0x42182dU};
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
