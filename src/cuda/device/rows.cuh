// Reductions and normalisations. Array 0 is the output, and array 1 the input.
#pragma once

#include <places.cuh>

/// One thread's share of a row. All threads of a block make the same calls, also those that are past the last row.
template <int N, class Out, class In>
class Row {
 public:
  using Floats = Pack<float, kRowPack>;

  Row(const Arguments<N, RowSettings>& arguments, Int number)
      : arguments_(arguments),
        start_(arguments.data, arguments.outer, number),
        member_(threadIdx.x / arguments.settings.spacing % arguments.settings.team),
        first_(place_of(member_)) {
    wait_for_earlier_kernels();
    if (start_.count == 0) first_.count = 0;
    held_ = first_.template load<In>(1);
  }

  float length() const { return arguments_.settings.length; }
  float epsilon() const { return arguments_.settings.epsilon; }

  /// Combines `term(x)` over the row. The whole team gets the result.
  template <class Combine, class Term>
  float fold(float total, Combine combine, Term term) const {
    for_each_pack([&](const Floats& floats, const Place<N, kRowPack>& place) {
      for (int i = 0; i < kRowPack; ++i) total = i < place.count ? combine(total, term(floats[i])) : total;
    });
    const RowSettings& settings = arguments_.settings;
#pragma unroll 1
    for (unsigned distance = settings.spacing; distance < settings.spacing * settings.team; distance *= 2)
      total = combine(total, exchange(total, distance));
    return total;
  }

  template <class Term>
  float sum(Term term) const {
    return fold(0, [](float a, float b) { return a + b; }, term);
  }

  float sum() const {
    return sum([](float x) { return x; });
  }

  float sum_of_squares(float centre = 0) const {
    return sum([=](float x) { return (x - centre) * (x - centre); });
  }

  float largest(float sign = 1) const {
    return sign * fold(-infinity(), [](float a, float b) { return maximum(a, b); }, [=](float x) { return sign * x; });
  }

  void set_result(float result) const {
    if (member_ == 0 && start_.count > 0) *start_.template start<Out>(0) = convert<Out>(result);
  }

  /// `change(floats, place)` turns each pack of the input into that of the output.
  template <class Change>
  void map(Change change) const {
    for_each_pack([&](Floats floats, const Place<N, kRowPack>& place) {
      change(floats, place);
      place.store(0, floats.template as<Out>());
    });
  }

 private:
  static float exchange(float value, unsigned distance) {
    if (distance < kWarp) return __shfl_xor_sync(~0U, value, static_cast<int>(distance));
    auto* offered = reinterpret_cast<float*>(shared_memory());
    __syncthreads();
    offered[threadIdx.x] = value;
    __syncthreads();
    return offered[threadIdx.x ^ distance];
  }

  Place<N, kRowPack> place_of(Int pack) const { return {arguments_.data, arguments_.inner, pack, start_.offsets}; }

  template <class Visit>
  void for_each_pack(Visit visit) const {
    Place<N, kRowPack> place = first_;
    Pack<In, kRowPack> pack = held_;
#pragma unroll 1
    for (Int next = member_ + arguments_.settings.team; place.count > 0; next += arguments_.settings.team) {
      visit(pack.template as<float>(), place);
      if (next >= arguments_.inner.count) break;
      place = place_of(next);
      pack = place.template load<In>(1);
    }
  }

  const Arguments<N, RowSettings>& arguments_;
  Place<N, 1> start_;
  unsigned member_;
  Place<N, kRowPack> first_;
  Pack<In, kRowPack> held_;  // So a short row is read only once.
};

template <class Out, class In, int N, class Visit>
void for_each_row(const Arguments<N, RowSettings>& arguments, Visit visit) {
  const RowSettings& settings = arguments.settings;
  const Int rows_per_block = kRowBlockThreads / settings.team;
  const unsigned own = settings.spacing == 1 ? threadIdx.x / settings.team : threadIdx.x % settings.spacing;
#pragma unroll 1
  for (Int first = blockIdx.x * rows_per_block; first < arguments.outer.count; first += gridDim.x * rows_per_block)
    visit(Row<N, Out, In>(arguments, first + own));
}

template <class Row>
void softmax(const Row& row, bool gives_logarithms, bool zeroes_nan) {
  const float largest = row.largest();
  const float total = row.sum([=](float x) { return quick_exp(x - largest); });
  const float scale = gives_logarithms ? logf(total) : 1 / total;
  row.map([=](typename Row::Floats& floats, const auto& /*place*/) {
    for (float& x : floats.elements) {
      x = gives_logarithms ? x - largest - scale : quick_exp(x - largest) * scale;
      if (zeroes_nan && x != x) x = 0;
    }
  });
}

template <class Scale, class Bias, class Row>
void normalize(const Row& row, bool subtracts_mean) {
  const float mean = subtracts_mean ? row.sum() / row.length() : 0;
  const float factor = 1 / sqrtf(row.sum_of_squares(mean) / row.length() + row.epsilon());
  row.map([=](typename Row::Floats& floats, const auto& place) {
    const auto scales = place.template load<Scale>(2);
    const auto biases = place.template load<Bias>(3);
    for (int i = 0; i < kRowPack; ++i)
      floats[i] = (floats[i] - mean) * factor * convert<float>(scales[i]) + convert<float>(biases[i]);
  });
}
