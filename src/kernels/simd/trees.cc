// The tops of decision trees, with a row in each byte of a vector.
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr hn::Repartition<int8_t, Tag> kBins;
constexpr int64_t kRowsPerVector = hn::MaxLanes(kBins);

/// How many of a group of cuts are below `key`.
template <class Keys>
HWY_INLINE size_t count_below(Keys tag, const hn::TFromD<Keys>* cuts, hn::Vec<Keys> key) {
  constexpr int kPerVector = hn::MaxLanes(Keys());
  size_t count = 0;
  unrolled<kLookupGroup / kPerVector>(
      [&](int v) { count += hn::CountTrue(tag, hn::Gt(key, hn::LoadU(tag, cuts + v * kPerVector))); });
  return count;
}

template <class Key>
HWY_INLINE void bin_keys(const KeyBinning<Key> binning) {
  using Signed = hwy::MakeSigned<Key>;
  const hn::Repartition<Signed, Tag> tag;
  const auto* cuts = reinterpret_cast<const Signed*>(binning.cuts);
  const auto* pivots = reinterpret_cast<const Signed*>(binning.pivots);
  for (int64_t row = 0; row < binning.rows; ++row) {
    const auto key = hn::Xor(hn::Set(tag, static_cast<Signed>(binning.keys[row * binning.key_stride])),
                             hn::Set(tag, hwy::LimitsMin<Signed>()));
    const size_t skipped = pivots == nullptr ? 0 : count_below(tag, pivots, key) * kLookupGroup;
    binning.bins[row] = static_cast<int8_t>((skipped + count_below(tag, cuts + skipped, key)) ^ 0x80);
  }
}

template <bool HasMasks, int Vectors>
HWY_INLINE void sweep_vectors(const TreeSweep& sweep, int64_t row) {
  hn::Vec<decltype(kBins)> exits[Vectors];
  unrolled<Vectors>([&](int v) { exits[v] = hn::Set(kBins, static_cast<int8_t>(sweep.start)); });
  for (const SweepStep* step = sweep.first; step != sweep.last; ++step) {
    const int8_t* bins = sweep.bins + step->column * kSweepRows + row;
    const auto mask = hn::Set(kBins, step->mask);
    const auto limit = hn::Set(kBins, step->limit);
    const auto from = hn::Set(kBins, static_cast<int8_t>(step->from));
    const auto to = hn::Set(kBins, static_cast<int8_t>(step->to));
    unrolled<Vectors>([&](int v) {
      const auto bin = hn::Load(kBins, bins + v * kRowsPerVector);
      const auto passes = hn::Gt(HasMasks ? hn::And(bin, mask) : bin, limit);
      exits[v] = hn::IfThenElse(hn::MaskedEq(passes, exits[v], from), to, exits[v]);
    });
  }
  auto* out = reinterpret_cast<int8_t*>(sweep.exits + row);
  unrolled<Vectors>([&](int v) { hn::StoreU(exits[v], kBins, out + v * kRowsPerVector); });
}

template <bool HasMasks, int Vectors>
HWY_INLINE void sweep_from(const TreeSweep& sweep, int64_t row) {
  for (; sweep.rows - row > Vectors * 3 / 4 * kRowsPerVector; row += Vectors * kRowsPerVector)
    sweep_vectors<HasMasks, Vectors>(sweep, row);
  if constexpr (Vectors > 1) sweep_from<HasMasks, Vectors / 2>(sweep, row);
}

}  // namespace

HWY_FLATTEN void bin_narrow_keys(const KeyBinning<uint32_t>& binning) {
  bin_keys(binning);
}

HWY_FLATTEN void bin_wide_keys(const KeyBinning<uint64_t>& binning) {
  bin_keys(binning);
}

HWY_FLATTEN void sweep_tree(const TreeSweep& sweep) {
  // Eight vectors and a step's four constants fit the registers of every instruction set.
  constexpr int kVectors = kSweepRows / kRowsPerVector < 8 ? kSweepRows / kRowsPerVector : 8;
  if (sweep.has_masks) return sweep_from<true, kVectors>(sweep, 0);
  sweep_from<false, kVectors>(sweep, 0);
}

HWY_FLATTEN int64_t drop_arrived_walks(int32_t* places, int32_t* walks, int64_t count) {
  constexpr hn::RebindToSigned<Tag> kPlaces;
  size_t kept = 0;
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto place = hn::LoadU(kPlaces, places + i);
    const auto goes_on = hn::AndNot(hn::IsNegative(place), hn::FirstN(kPlaces, smaller(count - i, kLanes)));
    hn::StoreU(hn::Compress(hn::LoadU(kPlaces, walks + i), goes_on), kPlaces, walks + kept);
    hn::StoreU(hn::Compress(place, goes_on), kPlaces, places + kept);
    kept += hn::CountTrue(kPlaces, goes_on);
  }
  return static_cast<int64_t>(kept);
}

/// A byte shuffle looks up a whole vector of rows in sixteen bytes, so the weights are taken apart into their four
/// bytes and put together again. Gathers would be several times slower, and on some processors slower than a plain
/// loop.
HWY_FLATTEN void add_leaf_weights(const float* weights, int64_t leaves, const uint8_t* exits, int64_t rows,
                                  float* sums) {
  constexpr hn::RebindToUnsigned<decltype(kBins)> kBytes;
  constexpr hn::Full128<uint8_t> kGroup;
  const int64_t groups = (leaves + kLookupGroup - 1) / kLookupGroup;
  HWY_ALIGN uint8_t tables[256 / kLookupGroup][4][kLookupGroup];
  for (int64_t group = 0; group < groups; ++group) {
    hn::Vec<decltype(kGroup)> parts[4];
    const auto* bytes = reinterpret_cast<const uint8_t*>(weights + group * kLookupGroup);
    hn::LoadInterleaved4(kGroup, bytes, parts[0], parts[1], parts[2], parts[3]);
    unrolled<4>([&](int part) { hn::Store(parts[part], kGroup, tables[group][part]); });
  }
  for (int64_t row = 0; row < rows; row += kRowsPerVector) {
    const auto exit = hn::LoadU(kBytes, exits + row);
    const auto within = hn::And(exit, hn::Set(kBytes, kLookupGroup - 1));
    const auto look_up = [&](int64_t group, int part) {
      return hn::TableLookupBytes(hn::LoadDup128(kBytes, tables[group][part]), within);
    };
    hn::Vec<decltype(kBytes)> parts[4];
    unrolled<4>([&](int part) { parts[part] = look_up(0, part); });
    auto groups_left = hn::BitCast(kBins, hn::ShiftRight<4>(exit));
    for (int64_t group = 1; group < groups; ++group) {
      groups_left = hn::Sub(groups_left, hn::Set(kBins, 1));
      const auto is_here = hn::RebindMask(kBytes, hn::Eq(groups_left, hn::Zero(kBins)));
      unrolled<4>([&](int part) { parts[part] = hn::IfThenElse(is_here, look_up(group, part), parts[part]); });
    }
    HWY_ALIGN float found[kRowsPerVector];
    hn::StoreInterleaved4(parts[0], parts[1], parts[2], parts[3], kBytes, reinterpret_cast<uint8_t*>(found));
    unrolled<4>([&](int v) {
      float* own = sums + row + v * kLanes;
      Whole::store(hn::Add(Whole::load(own), Whole::load(found + v * kLanes)), own);
    });
  }
}

}  // namespace ortolan::ORTOLAN_TARGET
