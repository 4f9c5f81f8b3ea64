#pragma once

#include <places.cuh>

template <int Width, class Out, class Data, class Index>
void gather(const Arguments<3, GatherSettings>& arguments) {
  enum { kOut, kData, kIndices };
  const GatherSettings& settings = arguments.settings;
  const auto shift_by = [&](Int index) -> Int {
    if (index >= -settings.axis_size && index < settings.axis_size)
      return (index < 0 ? index + settings.axis_size : index) * settings.axis_stride;
    *settings.fault = {1, index, settings.axis_size};
    return 0;
  };
  for_each_place<Width>(arguments, [&](const Place<3, Width>& place) {
    const Index* indices = place.template start<Index>(kIndices);
    Pack<Data, Width> pack{};
    if (settings.axis_size == 0) {
      shift_by(*indices);
    } else if (place.step(kIndices) == 0) {
      pack = place.template load<Data>(kData, shift_by(*indices));
    } else {
      for (int i = 0; i < Width; ++i) {
        if (i < place.count)
          pack[i] =
              place.template start<Data>(kData)[i * place.step(kData) + shift_by(indices[i * place.step(kIndices)])];
      }
    }
    place.store(kOut, pack.template as<Out>());
  });
}
