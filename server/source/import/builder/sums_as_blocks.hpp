// For a file that has sums of bytes and no blocks. Each rise of a sum becomes blocks, and a fall
// ends the newest ones. The capture says that it does not know its blocks, so none is shown.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/builder/made_up_addresses.hpp"

namespace tidemark::server::importing {

struct SumKey {
    PoolId pool = 0;
    Id stack = 0;
    Id label = 0;
    Id owner = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): the check takes the comparison with 0 for a pointer's
    auto operator<=>(const SumKey&) const = default;
};

using Sums = std::map<SumKey, std::uint64_t>;

class SumsAsBlocks {
public:
    explicit SumsAsBlocks(CaptureBuilder& builder);

    // From `time` on, these sums have these bytes, and the others stay as they are. Each call gets
    // an instant of its own, a little later than `time` if need be.
    void set(Time time, const Sums& sums);

private:
    struct Piece {
        std::uint64_t address = 0;
        std::uint64_t bytes = 0;
    };
    struct Sum {
        std::uint64_t bytes = 0;
        std::vector<Piece> pieces;
    };

    CaptureBuilder& builder_;
    Id thread_;
    Time nextInstant_ = 0;
    std::uint64_t totalBytes_ = 0;
    MadeUpAddresses addresses_;
    std::map<SumKey, Sum> sums_;
};

}  // namespace tidemark::server::importing
