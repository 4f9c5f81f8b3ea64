// Operators whose outputs are as long as what they find.
#include <numeric>

#include "base/scalars.h"
#include "kernels/copy.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

using Comparable = NumbersAndBool::With<std::string>;

class NonZero final : public ImmediateOperator {
 public:
  void infer_types(Inference& node) const override {
    node.require_type(0, Comparable::contains);
    node.set_type(DataType::Int64);
  }

  void infer_shapes(Inference& node) const override {
    node.set_shape({static_cast<int64_t>(node.rank(0)), Dim::unknown()});
  }

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    const Tensor x = inputs.dense(0);
    Tensor result;
    Comparable::visit(x.type(), [&]<class T>() {
      const std::span<const T> values = x.values<T>();
      const int64_t count = std::ranges::count_if(values, [](const T& value) { return value != T(); });
      result = Tensor::uninitialized(DataType::Int64, {std::ssize(x.shape()), count});
      if (result.element_count() > 0) list_places(values, x.shape(), count, view_of(result).as<int64_t>());
    });
    return {result};
  }

 private:
  template <class T>
  static void list_places(std::span<const T> values, const Shape& shape, int64_t count, int64_t* places) {
    const int64_t length = shape.back();
    int64_t* last_axis = places + (shape.size() - 1) * count;
    for (int64_t row = 0, found = 0; found < count; ++row) {
      const int64_t first = found;
      for (int64_t i = 0; i < length && found < count; ++i) {
        last_axis[found] = i;  // Written either way, which spares a branch that cannot be predicted.
        found += values[row * length + i] != T() ? 1 : 0;
      }
      for (int64_t rest = row, axis = std::ssize(shape) - 2; axis >= 0 && found > first; rest /= shape[axis--]) {
        std::fill(places + axis * count + first, places + axis * count + found, rest % shape[axis]);
      }
    }
  }
};

Ints order_by(FunctionRef<bool(int64_t, int64_t)> is_before, size_t count) {
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), is_before);
  return order;
}

Ints order_of_keys(std::vector<std::pair<uint64_t, int64_t>> keyed) {
  std::sort(keyed.begin(), keyed.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  Ints order;
  for (const auto& [key, index] : keyed) order.push_back(index);
  return order;
}

template <class T>
Ints order_of_numbers(std::span<const T> numbers) {
  std::vector<std::pair<uint64_t, int64_t>> keyed;
  for (const T number : numbers) keyed.emplace_back(ascending_key(number), keyed.size());
  return order_of_keys(std::move(keyed));
}

class Unique final : public ImmediateOperator {
 public:
  explicit Unique(const Attributes& attributes)
      : axis_(attributes.find<int64_t>("axis")), is_sorted_(attributes.flag("sorted", true)) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Comparable::contains);
    for (size_t output = 0; output < node.output_count(); ++output)
      node.set_type(output == 0 ? node.type(0) : DataType::Int64, output);
  }

  void infer_shapes(Inference& node) const override {
    Dims shape = axis_ ? node.shape(0) : Dims{0};
    shape[resolve_axis(axis_.value_or(0), shape.size())] = Dim::unknown();
    for (size_t output = 0; output < node.output_count(); ++output)
      node.set_shape(output == 0 ? shape : Dims{Dim::unknown()}, output);
  }

  std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const override {
    // The items that are compared become the rows of a dense tensor.
    const Tensor x = inputs.dense(0);
    const size_t axis = axis_ ? resolve_axis(*axis_, x.rank()) : 0;
    const Shape shape = axis_ ? x.shape() : Shape{x.element_count()};
    Axes order = row_major_order(shape.size());
    std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
    const Tensor items = dense_copy(
        Tensor::wrap(x.type(), permute(shape, order), permute(dense_strides(shape), order), x.data(), x.owner()),
        threads);
    const int64_t width = element_count(items.shape(), 1);

    std::vector<Group> groups;
    Ints inverse(shape[axis]);
    Comparable::visit(x.type(), [&]<class T>() {
      const auto item = [all = items.values<T>(), width](int64_t index) { return all.subspan(index * width, width); };
      const auto is_before = [&](int64_t a, int64_t b) {
        return std::ranges::lexicographical_compare(item(a), item(b), kSortsBefore);
      };
      Ints sorted;
      if constexpr (std::is_arithmetic_v<T>) {
        if (width == 1) sorted = order_of_numbers(items.values<T>());
      }
      groups = group(sorted.empty() ? order_by(is_before, inverse.size()) : std::move(sorted), is_before, inverse);
    });

    Shape result_shape = shape;
    result_shape[axis] = std::ssize(groups);
    const Tensor rows = Tensor::uninitialized(x.type(), permute(result_shape, order));
    Ints firsts;
    Ints counts;
    for (const Group& group : groups) {
      visit_width(x.type(), [&]<class T>() {
        std::copy_n(static_cast<const T*>(items.data()) + group.first * width, width,
                    view_of(rows).as<T>() + std::ssize(firsts) * width);
      });
      firsts.push_back(group.first);
      counts.push_back(group.count);
    }
    return {Tensor::wrap(x.type(), result_shape, dense_strides(result_shape, order), rows.data(), rows.owner()),
            tensor_of(firsts), tensor_of(inverse), tensor_of(counts)};
  }

 private:
  struct Group {
    int64_t first;
    int64_t count;
    int64_t rank;
  };

  /// Also fills in, for each item, the number of its group.
  std::vector<Group> group(Ints sorted, FunctionRef<bool(int64_t, int64_t)> is_before, Ints& inverse) const {
    std::vector<Group> groups;
    for (const int64_t item : sorted) {
      if (groups.empty() || is_before(groups.back().first, item)) groups.push_back({item, 0, std::ssize(groups)});
      groups.back().first = std::min(groups.back().first, item);
      ++groups.back().count;
      inverse[item] = groups.back().rank;
    }
    if (is_sorted_) return groups;
    std::ranges::sort(groups, {}, &Group::first);
    for (int64_t place = 0; place < std::ssize(groups); ++place) sorted[groups[place].rank] = place;
    for (int64_t& number : inverse) number = sorted[number];
    return groups;
  }

  std::optional<int64_t> axis_;
  bool is_sorted_;
};

}  // namespace

void add_searching(Registry& registry) {
  registry.add<NonZero>("NonZero", 1);
  registry.add<Unique>("Unique", 1, {1, 4});
}

}  // namespace ortolan
