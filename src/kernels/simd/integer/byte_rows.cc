// Readies rows of A for an exact product with 8-bit weights.
//
// With a dot-product instruction, that only makes them signed. Without one, the quick multiplication saturates the sum
// of two products at 16 bits, and widening its results costs as much again. So the activations are taken as differences
// from a base level in their midst, which are mostly small, and sorted by what can be proved of them:
//
// - A pair is *loud* if it adds up to more than 128 either way. No other can saturate, whatever the weights are.
//   The few loud pairs are zeroed in the rows, and listed for a slower multiplication in 16 bits.
// - A group is *quiet* if, by the Cauchy-Schwarz inequality, the 16 products that meet in each half of a lane add up
//   to an int16. It is widened once instead of eight times.
//
// The choices change the time that a product takes, but never its result.
#include "kernels/simd/integer/table.h"

namespace ortolan::ORTOLAN_TARGET {
namespace {

constexpr hn::CappedTag<uint8_t, kGroupDepth> kGroupBytes;
constexpr hn::RebindToSigned<decltype(kGroupBytes)> kGroupDifferences;
constexpr hn::Repartition<int16_t, decltype(kGroupBytes)> kGroupPairs;
constexpr hn::Repartition<uint32_t, decltype(kGroupBytes)> kGroupQuads;
constexpr hn::Repartition<uint64_t, decltype(kGroupBytes)> kGroupTotals;
constexpr int64_t kStep = hn::MaxLanes(kGroupBytes);

// An "energy" is a sum of squares in these units, so that a group's fits in 16 bits.
constexpr int kEnergyShift = 3;
constexpr int64_t kMostQuietEnergy = int64_t{INT16_MAX} * INT16_MAX >> (2 * kEnergyShift);

/// Of each pair of signed bytes, rounded up.
template <class Bytes>
HWY_INLINE auto pair_energies(Bytes bytes) {
  const hn::RepartitionToWide<hn::DFromV<Bytes>> halves;
  const hn::RebindToUnsigned<decltype(halves)> energies;
  const auto even = hn::PromoteEvenTo(halves, bytes);
  const auto odd = hn::PromoteOddTo(halves, bytes);
  const auto squares = hn::BitCast(energies, hn::MulAdd(even, even, hn::Mul(odd, odd)));
  return hn::ShiftRight<kEnergyShift>(hn::Add(squares, hn::Set(energies, (1 << kEnergyShift) - 1)));
}

/// The sums of a group's first pairs and of its second pairs.
struct HalfSums {
  /// Neither sum may pass 16 bits.
  template <class Pairs>
  static HWY_INLINE HalfSums of(Pairs pairs) {
    const uint32_t both = hn::ReduceSum(kGroupQuads, hn::BitCast(kGroupQuads, pairs));
    return {static_cast<int32_t>(both & UINT16_MAX), static_cast<int32_t>(both >> 16)};
  }

  int32_t first;
  int32_t second;
};

/// The loud pairs of one group in one row, a bit for each.
struct Note {
  uint32_t bytes;
  uint32_t k;
  uint32_t row;
};

constexpr int64_t kMostNotes = 128;

class TileWriter {
 public:
  HWY_INLINE TileWriter(const ByteRows& rows, ByteTile& tile, Note* notes)
      : rows_(rows),
        tile_(tile),
        depth_(tile.depth),
        stride_(tile.stride),
        differences_(tile.differences),
        next_loud_(tile.loud_pairs),
        notes_(notes),
        flip_(rows.is_signed ? kMiddleLevel : 0) {}

  HWY_INLINE void write(const int32_t* weight_energies) {
    const bool looks_quiet = kSumsInPairs && choose_base();
    tile_.base_offset = base_ - (rows_.zero_point + flip_);
    tile_.range_count = tile_.quiet_count = 0;
    for (int64_t row = 0; row < tile_.rows; ++row) write_row(row);
    list_loud_pairs();
    tile_.loud_count = next_loud_ - tile_.loud_pairs;

    int32_t first_k = 0;
    const auto end_range = [&](int64_t k) {
      if (first_k < k) tile_.ranges[tile_.range_count++] = {first_k, static_cast<int32_t>(k)};
      first_k = static_cast<int32_t>(k + kGroupDepth);
    };
    for (int64_t k = 0; looks_quiet && k + kGroupDepth <= depth_; k += kGroupDepth) {
      if (!is_quiet(k, weight_energies[k / kGroupDepth])) continue;
      add_quiet_group(k);
      end_range(k);
    }
    end_range(depth_);
  }

 private:
  /// As unsigned levels.
  HWY_INLINE auto load(int64_t row, int64_t k) const {
    return hn::Xor(hn::LoadU(kGroupBytes, rows_.data + row * rows_.stride + k), hn::Set(kGroupBytes, flip_));
  }

  HWY_INLINE auto differences(int64_t row, int64_t k) const {
    return hn::LoadU(kGroupDifferences, differences_ + row * stride_ + k);
  }

  static HWY_INLINE auto pair_sums(hn::Vec<decltype(kGroupDifferences)> differences) {
    return hn::SatWidenMulPairwiseAdd(kGroupPairs, hn::Set(kGroupBytes, 1), differences);
  }

  /// Of a row's distances from `level`.
  HWY_INLINE int32_t total_distance(int64_t row, int32_t level) const {
    auto total = hn::Zero(kGroupTotals);
    for (int64_t k = 0; k < stride_; k += kStep)
      total = hn::Add(total, hn::SumsOf8AbsDiff(load(row, k), hn::Set(kGroupBytes, level)));
    return static_cast<int32_t>(hn::ReduceSum(kGroupTotals, total));
  }

  /// Judges by the first row. Returns whether its levels lie so close together that quiet groups are likely.
  HWY_INLINE bool choose_base() {
    constexpr int32_t kQuietDistance = 26;
    constexpr int32_t kMargin = kMiddleLevel / 2;  // Nearer to an end, the base would waste a part of its reach.
    const auto count = static_cast<int32_t>(stride_);
    if (count == 0) return false;
    base_ = total_distance(0, 0) / count;
    if (total_distance(0, base_) <= kQuietDistance * stride_) return true;
    base_ = base_ < kMargin ? kMargin : static_cast<int32_t>(smaller(base_, UINT8_MAX - kMargin));
    return false;
  }

  HWY_INLINE void write_row(int64_t row) {
    const auto to_signed = hn::Set(kGroupDifferences, INT8_MIN);
    const auto base = hn::Set(kGroupDifferences, static_cast<int8_t>(base_ - kMiddleLevel));
    int8_t* to = differences_ + row * stride_;
    auto total = hn::Zero(kGroupTotals);
    for (int64_t k = 0; k < stride_; k += kStep) {
      auto given = load(row, k);
      if (k + kStep > depth_) {
        const auto is_inside = hn::FirstN(kGroupBytes, k < depth_ ? depth_ - k : 0);
        given = hn::IfThenElse(is_inside, given, hn::Set(kGroupBytes, base_));
      }
      const auto levels = hn::Xor(hn::BitCast(kGroupDifferences, given), to_signed);
      auto differences = hn::Sub(levels, base);
      total = hn::Add(total, hn::SumsOf8(given));
      if constexpr (kSumsInPairs) {
        const auto overflows = hn::BitCast(kGroupPairs, hn::Xor(differences, hn::SaturatedSub(levels, base)));
        const auto is_loud = hn::Or(hn::Gt(hn::Abs(pair_sums(differences)), hn::Set(kGroupPairs, kMiddleLevel)),
                                    hn::Ne(overflows, hn::Zero(kGroupPairs)));
        const auto loud_bytes = hn::BitCast(kGroupDifferences, hn::VecFromMask(kGroupPairs, is_loud));
        differences = hn::AndNot(loud_bytes, differences);
        note_loud_bytes(row, k, hn::BitsFromMask(kGroupDifferences, hn::MaskFromVec(loud_bytes)));
      }
      hn::StoreU(differences, kGroupDifferences, to + k);
    }
    tile_.row_sums[row] = static_cast<int32_t>(hn::ReduceSum(kGroupTotals, total) - base_ * stride_);
    tile_.row_offsets[row] = 0;
  }

  // Loud pairs come at random, so these two never branch on whether there is one.

  HWY_INLINE void note_loud_bytes(int64_t row, int64_t k, uint64_t bytes) {
    constexpr uint32_t kFirstOfEachPair = 0x55555555;
    notes_[note_count_] = {static_cast<uint32_t>(bytes & kFirstOfEachPair), static_cast<uint32_t>(k),
                           static_cast<uint32_t>(row)};
    note_count_ += bytes != 0 ? 1 : 0;
    if (note_count_ == kMostNotes) list_loud_pairs();
  }

  HWY_INLINE void list_loud_pairs() {
    while (note_count_ > 0) {
      int64_t kept = 0;
      for (int64_t index = 0; index < note_count_; ++index) {
        Note note = notes_[index];
        const uint32_t k = note.k + __builtin_ctz(note.bytes);
        const uint8_t* levels = rows_.data + note.row * rows_.stride + k;
        const auto difference = [&](int i) { return static_cast<int16_t>((levels[i] ^ flip_) - base_); };
        *next_loud_++ = {k, note.row, {difference(0), difference(1)}};
        note.bytes &= note.bytes - 1;
        notes_[kept] = note;
        kept += note.bytes != 0 ? 1 : 0;
      }
      note_count_ = kept;
    }
  }

  HWY_INLINE bool is_quiet(int64_t k, int64_t weight_energy) const {
    for (int64_t row = 0; row < tile_.rows; ++row) {
      const HalfSums energy = HalfSums::of(pair_energies(differences(row, k)));
      if ((energy.first > energy.second ? energy.first : energy.second) * weight_energy > kMostQuietEnergy)
        return false;
    }
    return true;
  }

  /// The bound holds for weights less the middle level. The sums start with what that level would add taken away, and
  /// the row gets it back in 32 bits.
  HWY_INLINE void add_quiet_group(int64_t k) {
    constexpr int32_t kLift = kMiddleLevel * kGroupDepth / kQuad;
    ByteTile::QuietGroup& group = tile_.quiet_groups[tile_.quiet_count++];
    group.k = static_cast<int32_t>(k);
    for (int64_t row = 0; row < tile_.rows; ++row) {
      const HalfSums lifted = HalfSums::of(hn::Add(pair_sums(differences(row, k)), hn::Set(kGroupPairs, kMiddleLevel)));
      const auto first = static_cast<uint32_t>(kMiddleLevel * (kLift - lifted.first));
      const auto second = static_cast<uint32_t>(kMiddleLevel * (kLift - lifted.second));
      group.starts[row] = (first & UINT16_MAX) | second << 16;
      tile_.row_offsets[row] -= first + second;
    }
  }

  const ByteRows rows_;
  ByteTile& tile_;

  // Unlike the tile's own, these cannot be changed by a store of bytes, and so stay in registers.
  const int64_t depth_;
  const int64_t stride_;
  int8_t* const differences_;
  ByteTile::LoudPair* next_loud_;

  Note* notes_;
  int64_t note_count_ = 0;
  const uint8_t flip_;
  int32_t base_ = kMiddleLevel;
};

}  // namespace

HWY_FLATTEN void survey_panel(const uint8_t* panel, int64_t groups, int32_t* column_sums, int32_t* energies) {
  const hn::RebindToUnsigned<decltype(kHalves)> halves;
  for (int64_t column = 0; column < kBytePanelWidth; column += kLanes) {
    Words sums = hn::Set(kWords, static_cast<int32_t>(kWeightOffset * groups * kGroupDepth));
    const uint8_t* quads = panel + column * kQuad;
    for (int64_t group = 0; group < groups; ++group) {
      auto energy = hn::Zero(halves);
      for (int64_t k = 0; k < kGroupDepth; k += kQuad, quads += kBytePanelWidth * kQuad) {
        const Words weights = load_words(quads);
        const auto centred = hn::Xor(hn::BitCast(kSignedBytes, weights), hn::Set(kSignedBytes, INT8_MIN));
        sums = add_small_quads(sums, weights, hn::BitCast(kWords, hn::Set(kBytes, 1)));
        energy = hn::Add(energy, pair_energies(centred));
      }
      const int32_t largest = hn::ReduceMax(halves, energy);
      if (largest > energies[group]) energies[group] = largest;
    }
    hn::StoreU(sums, kWords, column_sums + column);
  }
}

HWY_FLATTEN void prepare_tile(const ByteRows& rows, const int32_t* weight_energies, ByteTile& tile) {
  Note notes[kMostNotes];
  TileWriter(rows, tile, notes).write(weight_energies);
}

}  // namespace ortolan::ORTOLAN_TARGET
