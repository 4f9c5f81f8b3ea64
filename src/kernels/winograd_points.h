// The forms of Winograd's convolution, each made of a one-dimensional method for either axis.
#pragma once

#include <cstdint>

namespace ortolan {

/// Three taps are evaluated at 0, at pairs of opposite points, and at infinity.
struct WinogradAxis {
  int inputs;  // As many as its products.
  int outputs;
  int filter_values;
  int stride;
  int pair_count;
  double pairs[3];  // Their product is 1, which saves multiplications.
};

/// F(4, 3). With these points the transforms are better balanced, and so round less, than with the usual 1 and 2.
inline constexpr WinogradAxis kFourOutputs{6, 4, 6, 1, 2, {2.0 / 3, 3.0 / 2}};

/// F(6, 3).
inline constexpr WinogradAxis kSixOutputs{8, 6, 8, 1, 3, {1, 0.5, 2}};

/// The outer taps read the even inputs, as F(4, 2), which needs no point 0. In its place come four plain products of
/// the middle tap.
inline constexpr WinogradAxis kEveryOther{9, 4, 6, 2, 2, {2.0 / 3, 3.0 / 2}};

/// An axis that the kernel does not extend along.
inline constexpr WinogradAxis kOneTap{1, 1, 1, 1, 0, {}};

struct WinogradForm {
  WinogradAxis vertical;
  WinogradAxis horizontal;
};

inline constexpr WinogradForm kWinogradForms[] = {
    {kFourOutputs, kFourOutputs}, {kSixOutputs, kSixOutputs}, {kEveryOther, kEveryOther}, {kOneTap, kSixOutputs}};
inline constexpr int kWinogradFormCount = sizeof kWinogradForms / sizeof kWinogradForms[0];

/// Tiles at their points. The order is [vector of channels, bank, tile, point], so that the kernels know how far apart
/// tiles and points are.
struct WinogradTiles {
  static constexpr int64_t kMost = 64;
  static constexpr int kBankPoints = 9;

  int form;
  float* data;
  int64_t vector_stride;
  int64_t bank_stride;
  int64_t count;
  int64_t channels;
};

}  // namespace ortolan
