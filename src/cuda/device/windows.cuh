// Pools and depthwise convolutions. Their last arrays have no memory: those offsets are where the window starts along
// each axis of the padded image.
#pragma once

#include <ending.cuh>
#include <places.cuh>

/// Calls `visit` with the offset of each tap that lies in the image.
template <int Axis = 0, class Visit>
void for_each_tap(const PoolSettings& window, const Int* starts, Visit visit, Int offset = 0) {
  if constexpr (Axis == 3) {
    visit(offset);
  } else {
    const WindowAxis& axis = window.axes[Axis];
#pragma unroll 1
    for (Int tap = 0; tap < axis.taps; ++tap) {
      const Int position = starts[Axis] - axis.pad + tap * axis.dilation;
      if (position >= 0 && position < axis.size)
        for_each_tap<Axis + 1>(window, starts, visit, offset + position * axis.stride_in_memory);
    }
  }
}

template <int Width, class Out, class In, bool IsMax>
void pool(const Arguments<5, PoolSettings>& arguments) {
  enum { kOut, kImage, kStarts };
  for_each_place<Width>(arguments, [&](const Place<5, Width>& place) {
    Pack<float, Width> totals;
    for (float& total : totals.elements) total = IsMax ? -infinity() : 0;
    for_each_tap(arguments.settings, place.offsets + kStarts, [&](Int offset) {
      const auto pixel = place.template load<In>(kImage, offset).template as<float>();
      for (int i = 0; i < Width; ++i) totals[i] = IsMax ? maximum(totals[i], pixel[i]) : totals[i] + pixel[i];
    });
    place.store(kOut, totals.template as<Out>());
  });
}

/// The packs of the image and the weights are whole and aligned, so all their loads can be under way at once.
template <int Width, class T, int TapsDown, int TapsAcross>
void convolve_depthwise(const Arguments<7, DepthwiseSettings>& arguments) {
  enum { kOut, kWeights, kBias, kResidual, kImage, kTop, kLeft };
  using Channels = Pack<T, Width>;
  constexpr int kTaps = TapsDown * TapsAcross;
  constexpr int kTapsAtOnce = kTaps <= 25 ? kTaps : 7;
  const DepthwiseSettings& settings = arguments.settings;
  const WindowAxis& down = settings.axes[0];
  const WindowAxis& across = settings.axes[1];
  for_each_place<Width>(arguments, [&](const Place<7, Width>& place) {
    const auto addend = [&](int array) { return arguments.data[array] ? place.template load<T>(array) : Channels{}; };
    const Channels bias = addend(kBias);
    const Channels residual = addend(kResidual);
    Pack<float, Width> sums{};
#pragma unroll kTapsAtOnce
    for (int tap = 0; tap < kTaps; ++tap) {
      const auto y = static_cast<unsigned>(place.offsets[kTop] - down.pad + tap / TapsAcross * down.dilation);
      const auto x = static_cast<unsigned>(place.offsets[kLeft] - across.pad + tap % TapsAcross * across.dilation);
      const auto offset = static_cast<unsigned>(y * down.stride_in_memory + x * across.stride_in_memory);
      Channels pixel{};
      if (y < static_cast<unsigned>(down.size) && x < static_cast<unsigned>(across.size))
        pixel = Channels::at(place.template start<T>(kImage) + offset);
      const Channels weights = Channels::at(place.template start<T>(kWeights) + tap * settings.tap_stride);
      for (int i = 0; i < Width; ++i) sums[i] += convert<float>(pixel[i]) * convert<float>(weights[i]);
    }
    place.store(kOut, ended(sums, bias, residual, settings.ending));
  });
}
