#include "ops/recurrent_cell.h"
#include "support.h"

namespace ortolan {
namespace {

/// One direction of a layer on random inputs.
class RandomLayer {
 public:
  RandomLayer(Random& random, Cell::Kind kind, int64_t batch, int64_t hidden)
      : cell_{kind,
              {{Activation::Kind::Sigmoid}, {Activation::Kind::Tanh}, {Activation::Kind::Tanh}},
              {},
              random.coin(),
              true},
        projected_(random, {3, batch, cell_.gate_count() * hidden}),
        weights_(random, {1, cell_.gate_count() * hidden, hidden}),
        first_state_(random, {1, batch, hidden}),
        first_memory_(random, {1, batch, hidden}),
        inner_bias_(random, {1, hidden}),
        all_states_(random, {3, 1, batch, hidden}),
        last_state_(random, {1, batch, hidden}),
        last_memory_(random, {1, batch, hidden}),
        has_inner_bias_(kind == Cell::Kind::Gated && random.coin()) {
    for (float& weight : weights_.values()) weight /= std::sqrt(static_cast<float>(hidden));
    for (float& sum : projected_.values()) sum *= random.between(0, 20) == 0 ? 200 : 3;
  }

  /// A limit that is never reached keeps the cell from its kernel.
  void take_plain_path() { cell_.clip = HUGE_VALF; }

  /// All the states and the last memory, with `rows_at_once` rows of the batch going together.
  std::vector<float> run(Threads threads, int64_t rows_at_once) {
    const RecurrenceViews views{.projected = &projected_.view(),
                                .first_state = &first_state_.view(),
                                .first_memory = &first_memory_.view(),
                                .inner = has_inner_bias_ ? &inner_bias_.view() : nullptr,
                                .all_states = &all_states_.view(),
                                .last_state = &last_state_.view(),
                                .last_memory = &last_memory_.view()};
    const CellWeights packed(cell_, weights_.view(), 0, kOnHeap);
    std::ranges::fill(all_states_.values(), NAN);
    for (int64_t row = 0; row < views.last_state->shape[1]; row += rows_at_once)
      run_cell(threads, cell_, packed, views, 0, {row, row + rows_at_once});
    std::vector<float> results = all_states_.values();
    std::ranges::copy(last_memory_.values(), std::back_inserter(results));
    return results;
  }

 private:
  Cell cell_;
  Array projected_;
  Array weights_;
  Array first_state_;
  Array first_memory_;
  Array inner_bias_;
  Array all_states_;
  Array last_state_;
  Array last_memory_;
  bool has_inner_bias_;
};

TEST(Recurrence, KernelsAgreeWithThePlainPathAndIgnoreBatchAndThreads) {
  for (int seed = 0; seed < 120; ++seed) {
    Random random(seed);
    const int64_t batch = random.one_of({1, 2, 7});
    const int64_t hidden = seed % 10 < 2 ? random.between(250, 300) : random.between(1, 70);
    RandomLayer layer(random, seed % 2 == 0 ? Cell::Kind::Gated : Cell::Kind::LongShortTerm, batch, hidden);
    const std::vector<float> together = layer.run(Threads(1), batch);
    ASSERT_TRUE(same_bits(layer.run(Threads(3), 1), together)) << "seed " << seed;
    layer.take_plain_path();
    const std::vector<float> plain = layer.run(Threads(1), batch);
    ASSERT_TRUE(all_near(together, {plain.begin(), plain.end()}, 3e-6)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace ortolan
