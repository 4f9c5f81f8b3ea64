#pragma once

namespace ortolan {

// Winograd's F(4x4, 3x3) evaluates at 0, +-kNearPoint, +-kFarPoint and infinity. With 2/3 and 3/2 the transforms are
// better balanced, and so round less, than with the usual 1 and 2; their product being 1 saves multiplications.
inline constexpr double kNearPoint = 2.0 / 3;
inline constexpr double kFarPoint = 3.0 / 2;

inline constexpr int kWinogradIn = 6;
inline constexpr int kWinogradOut = 4;
inline constexpr int kWinogradMatrices = kWinogradIn * kWinogradIn;

}  // namespace ortolan
