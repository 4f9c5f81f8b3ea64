// Updates are applied in order on one thread, so the last of several for one place wins, or they add up the same way.
#include "base/scalars.h"
#include "ops/indexing.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class Scattering : public Operator {
 public:
  explicit Scattering(const Attributes& attributes)
      : combination_(attributes.choice<Combination>("reduction", {"none", "add", "mul", "max", "min"})) {}

  void infer_types(Inference& node) const override {
    if (combination_ != Combination::None) node.require_type(0, NumbersAndBool::contains);
    node.require_type(1, IndexTypes::contains);
    if (node.type(2) != node.type(0)) fail(ErrorKind::InvalidModel, "the updates must have the type of the data");
    node.set_type(node.type(0));
  }

  void bind(Binder& binder) const final {
    const View& out = binder.dense_output();
    binder.copy(out, binder.input(0));
    if (product(binder.node().shape(2)) == 0) return;
    binder.add_step([this, &out, &indices = dense_indices(binder), &updates = binder.dense_input(2)](Threads) {
      const Combine combine = combiner(out.type);
      const auto width = static_cast<int64_t>(size_of(out.type));
      locate(out, indices, [&](std::span<const int64_t> offsets, int64_t first, int64_t run) {
        combine(out.data, offsets, updates.data + first * run * width, run);
      });
    });
  }

 protected:
  /// Runs of `run` elements, from run number `first` of the updates on, go to `offsets`.
  using Apply = FunctionRef<void(std::span<const int64_t> offsets, int64_t first, int64_t run)>;

  virtual void locate(const View& out, const View& indices, Apply apply) const = 0;

 private:
  enum class Combination { None, Add, Multiply, Max, Min };
  using Combine = void (*)(std::byte* out, std::span<const int64_t> offsets, const std::byte* updates, int64_t run);

  template <class T, class Function>
  static void combine_runs(std::byte* out, std::span<const int64_t> offsets, const std::byte* updates, int64_t run) {
    const T* update = reinterpret_cast<const T*>(updates);
    for (const int64_t offset : offsets) {
      for (T& element : std::span(reinterpret_cast<T*>(out) + offset, run))
        element = static_cast<T>(Function()(element, *update++));
    }
  }

  Combine combiner(DataType type) const {
    Combine combine = nullptr;
    if (combination_ == Combination::None) {
      const auto replace = [](const auto& /*old*/, const auto& update) { return update; };
      visit_width(type, [&]<class T>() { combine = combine_runs<T, decltype(replace)>; });
      return combine;
    }
    NumbersAndBool::visit(type, [&]<class T>() {
      constexpr std::array<Combine, 4> kAll{combine_runs<T, decltype(kAdd)>, combine_runs<T, decltype(kMultiply)>,
                                            combine_runs<T, decltype(kMaximum)>, combine_runs<T, decltype(kMinimum)>};
      combine = kAll[static_cast<size_t>(combination_) - 1];
    });
    return combine;
  }

  Combination combination_;
};

// Offsets are worked out about this many at a time.
constexpr int64_t kOffsetsAtOnce = 1024;

class ScatterElements final : public Scattering {
 public:
  explicit ScatterElements(const Attributes& attributes)
      : Scattering(attributes), axis_(attributes.integer("axis", 0)) {}

  void infer_shapes(Inference& node) const override {
    check_element_indices(node, resolve_axis(axis_, node.rank(0)));
    require(std::ranges::equal(node.shape(1), node.shape(2), may_equal),
            "the updates must have the shape of the indices");
    node.set_shape(node.shape(0));
  }

 private:
  void locate(const View& out, const View& indices, Apply apply) const override {
    const int64_t length = indices.shape.back();
    const int64_t rows = element_count(indices.shape) / length;
    const int64_t rows_at_once = std::min(rows, kOffsetsAtOnce / length + 1);
    const Scratch<int64_t> offsets(rows_at_once * length);
    for (int64_t row = 0; row < rows; row += rows_at_once) {
      const int64_t last = std::min(rows, row + rows_at_once);
      int64_t* next = offsets.data();
      for_each_indexed_element(out, resolve_axis(axis_, out.rank()), indices, row, last,
                               [&](int64_t, int64_t offset) { *next++ = offset; });
      apply({offsets.data(), next}, row * length, 1);
    }
  }

  int64_t axis_;
};

class ScatterND final : public Scattering {
 public:
  using Scattering::Scattering;

  void infer_shapes(Inference& node) const override {
    const std::optional<Dims> slices = shape_of_slices(node, 0);
    require(!slices || std::ranges::equal(*slices, node.shape(2), may_equal), "the updates must have the shape {}",
            slices.value_or(Dims()));
    node.set_shape(node.shape(0));
  }

 private:
  void locate(const View& out, const View& indices, Apply apply) const override {
    const int64_t tuples = element_count(indices.shape, 0, indices.rank() - 1);
    const Scratch<int64_t> memory(kOffsetsAtOnce);
    for (int64_t first = 0; first < tuples; first += kOffsetsAtOnce) {
      const std::span offsets(memory.data(), std::min(kOffsetsAtOnce, tuples - first));
      for (int64_t i = 0; i < std::ssize(offsets); ++i) offsets[i] = offset_of_slice(out, 0, indices, first + i);
      apply(offsets, first, element_count(out.shape, indices.shape.back()));
    }
  }
};

}  // namespace

void add_scatters(Registry& registry) {
  registry.add<ScatterElements>("Scatter", 3);
  registry.add<ScatterElements>("ScatterElements", 3);
  registry.add<ScatterND>("ScatterND", 3);
}

}  // namespace ortolan
