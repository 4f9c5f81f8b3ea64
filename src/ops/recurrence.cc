#include "ops/recurrence.h"

#include "graph/binder.h"
#include "ops/cast.h"

namespace ortolan {
namespace {

class Recurrence final : public Operator {
 public:
  explicit Recurrence(std::vector<Cell> cells) : cells_(std::move(cells)) {}

  void infer_types(Inference& node) const override {
    node.require_type(kProjected, Floats::contains);
    node.require_same_type(kProjected, kStepCounts);
    if (node.has(kInnerWeights) && node.type(kInnerWeights) != node.type(0))
      fail(ErrorKind::InvalidModel, "the weights must have one type");
    Operator::infer_types(node);
  }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override {
    const Dims& projected = node.shape(kProjected);
    require(projected.size() == 3 && node.rank(kStateWeights) == 3, "X, W and R must have three axes");
    const Dim directions = std::ssize(cells_);
    const Dim& batch = projected[1];
    const Dim& hidden = node.shape(kStateWeights)[2];
    const Dim width = hidden * cells_[0].gate_count();
    const auto fits = [&](size_t index, const Dims& shape) {
      return !node.has(index) || std::ranges::equal(node.shape(index), shape, may_equal);
    };
    require(may_equal(projected[2], directions * width) && fits(kStateWeights, {directions, width, hidden}) &&
                fits(kInnerWeights, {directions, cells_[0].kind == Cell::Kind::Gated ? hidden : hidden * 3}),
            "the weights do not fit {} direction(s) and the hidden size {}", directions, hidden);
    const Dims state{directions, batch, hidden};
    require(fits(kFirstState, state) && fits(kFirstMemory, state) && fits(kStepCounts, {batch}),
            "the initial states and sequence lengths must be for {} direction(s), a batch of {} and the hidden size {}",
            directions, batch, hidden);
    node.set_shape({projected[0], directions, batch, hidden});
    node.set_shape(state, 1);
    node.set_shape(state, 2);
  }

  OperatorPtr prepare(Preparation& preparation) const override {
    const TensorInfo& info = preparation.inputs().info(kStateWeights);
    if (!preparation.can_pack(kStateWeights) || info.shape->size() != 3) return nullptr;
    const Shape shape = to_shape(*info.shape);
    if (shape[0] != std::ssize(cells_) || shape[1] != shape[2] * cells_[0].gate_count()) return nullptr;
    const auto prepared = std::make_shared<Recurrence>(*this);
    prepared->weights_ = preparation.pack<Weights>(
        kStateWeights, text("state {}", cells_[0].has_two_products()),
        [&](const Tensor& weights, Allocator allocate) { return pack(view_of(weights), allocate); });
    return prepared;
  }

  void bind(Binder& binder) const override {
    const Inference& node = binder.node();
    const auto input = [&](size_t index) {
      return node.has(index) ? &binder.input(index, Layout::contiguous_rows(node.rank(index))) : nullptr;
    };
    const RecurrenceViews views{.projected = input(kProjected),
                                .first_state = input(kFirstState),
                                .first_memory = input(kFirstMemory),
                                .step_counts = node.has(kStepCounts)
                                                   ? &cast(binder, binder.dense_input(kStepCounts), DataType::Int64)
                                                   : nullptr,
                                .inner = input(kInnerWeights),
                                .all_states = &binder.output(0, Layout::contiguous_rows(4)),
                                .last_state = &binder.output(1, Layout::contiguous_rows(3)),
                                .last_memory = &binder.output(2, Layout::contiguous_rows(3))};
    const auto products = static_cast<double>(element_count(views.projected->shape) * views.last_state->shape[2]);
    binder.add_step(
        [this, views, products, given = weights_ ? nullptr : &binder.input(kStateWeights)](Threads threads) {
          check_step_counts(views);
          if (given == nullptr) return run(threads, products, *weights_, views);
          run(threads, products, pack(*given, kOnHeap), views);
        },
        {"", 2 * products});
  }

 private:
  using Weights = std::vector<CellWeights>;

  Weights pack(const View& all, Allocator allocate) const {
    Weights weights;
    for (int64_t direction = 0; direction < std::ssize(cells_); ++direction)
      weights.emplace_back(cells_[direction], all, direction, allocate);
    return weights;
  }

  static void check_step_counts(const RecurrenceViews& views) {
    if (views.step_counts == nullptr) return;
    const int64_t steps = views.projected->shape[0];
    for (const int64_t count : std::span(views.step_counts->as<int64_t>(), views.step_counts->shape[0]))
      require(count >= 0 && count <= steps, "sequence length {} is outside [0, {}]", count, steps);
  }

  /// Threads take directions and rows of the batch, which never wait for each other. Only if that would leave most of
  /// them idle do they share each step's product instead.
  void run(Threads threads, double products, const Weights& weights, const RecurrenceViews& views) const {
    constexpr int64_t kFewestRows = kTileRows / 2;
    constexpr double kCyclesPerUnit = 8;  // For the gates.
    const int64_t directions = std::ssize(cells_);
    const int64_t batch = views.last_state->shape[1];
    const int64_t hidden = views.last_state->shape[2];
    const auto units = static_cast<double>(element_count(views.all_states->shape));
    const Threads apart = threads.for_cycles(2 * cycles_of_products(products) + kCyclesPerUnit * units);
    const int64_t parts = std::max<int64_t>(1, std::min(apart.size() / directions, batch / kFewestRows));
    const int64_t tasks = directions * parts;
    const Threads together = threads_for_step(threads, batch, hidden, hidden * cells_[0].gate_count());
    if (tasks == 1 || together.size() >= 2 * tasks) {
      for (int64_t direction = 0; direction < directions; ++direction)
        run_cell(threads, cells_[direction], weights[direction], views, direction, {0, batch});
      return;
    }
    apart.for_each(tasks, [&](int64_t task) {
      const int64_t direction = task / parts;
      run_cell(Threads(1), cells_[direction], weights[direction], views, direction, share(task % parts, parts, batch));
    });
  }

  std::vector<Cell> cells_;
  std::shared_ptr<const Weights> weights_;
};

}  // namespace

OperatorPtr make_recurrence(std::vector<Cell> cells) {
  return std::make_shared<Recurrence>(std::move(cells));
}

}  // namespace ortolan
