// Each lane holds one 32-bit word of eight weights, which therefore share a block, and peels them off one by one.
#include "kernels/simd/table.h"

namespace ortolan::ORTOLAN_TARGET {

HWY_FLATTEN float multiply_nibbles(const NibbleProduct& product) {
  const hn::RebindToSigned<Tag> words;
  const hn::Repartition<uint8_t, Tag> bytes;
  const auto block_of_lane = hn::IndicesFromVec(kTag, hn::ShiftRightSame(hn::Iota(words, 0), product.block_shift));
  const float* a = product.a;
  Vec total = splat(0);
  for (int64_t word = 0; word < product.words; word += kLanes, a += NibbleProduct::kVectorsOfA * kLanes) {
    const int64_t first_block = word >> product.block_shift;
    const auto blocks_left = static_cast<size_t>((product.words >> product.block_shift) - first_block);
    const auto for_lanes = [&](const float* of_blocks) {
      return hn::TableLookupLanes(hn::LoadN(kTag, of_blocks + first_block, blocks_left), block_of_lane);
    };
    const uint8_t* from = product.bytes + 4 * word;
    const auto levels =
        hn::BitCast(words, word + kLanes <= product.words ? hn::LoadU(bytes, from)
                                                          : hn::LoadN(bytes, from, 4 * (product.words - word)));
    const Vec zero_point = product.zero_points == nullptr ? splat(8) : for_lanes(product.zero_points);

    Vec sums[2] = {hn::Neg(hn::Mul(zero_point, Whole::load(a + 8 * kLanes))), splat(0)};
    unrolled<8>([&](int i) {
      const auto level = hn::And(hn::ShiftRightSame(levels, 4 * i), hn::Set(words, 15));
      sums[i % 2] = hn::MulAdd(hn::ConvertTo(kTag, level), Whole::load(a + i * kLanes), sums[i % 2]);
    });
    total = hn::MulAdd(hn::Add(sums[0], sums[1]), for_lanes(product.scales), total);
  }
  return hn::ReduceSum(kTag, total);
}

}  // namespace ortolan::ORTOLAN_TARGET
