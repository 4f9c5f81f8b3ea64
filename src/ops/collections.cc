// Sequences and optionals. An optional is just its value, or an empty Tensor.
#include "ops/collections.h"

#include <atomic>

#include "base/budget.h"
#include "base/convert.h"
#include "base/integers.h"
#include "kernels/copy.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// The items of sequences that grow. Sequences never change, but several can share a list if each is a prefix of it,
/// so whoever first extends the longest can do so in place, and a loop that appends takes linear time.
struct GrowingList {
  void operator()(const void* /*items*/) const {}

  std::shared_ptr<std::vector<Tensor>> items;
  std::shared_ptr<std::atomic<size_t>> used;
};

Tensor appended(const Tensor& sequence, Tensor item) {
  size_t size = sequence.items().size();
  std::shared_ptr<const void> owner = sequence.owner();
  const GrowingList* list = std::get_deleter<GrowingList>(owner);
  if (size_t expected = size;
      list == nullptr || size == list->items->size() || !list->used->compare_exchange_strong(expected, size + 1)) {
    const GrowingList longer{std::make_shared<std::vector<Tensor>>(2 * size + 1),
                             std::make_shared<std::atomic<size_t>>(size + 1)};
    std::ranges::copy(sequence.items(), longer.items->begin());
    owner = std::shared_ptr<const void>(longer.items->data(), longer);
    list = std::get_deleter<GrowingList>(owner);
  }
  (*list->items)[size] = std::move(item);
  return Tensor::wrap(DataType::Sequence, {static_cast<int64_t>(size + 1)}, {1}, list->items->data(), owner);
}

const TensorInfo& item_info(const Inputs& node) {
  if (node.type(0) != DataType::Sequence || !node.info(0).item)
    fail(ErrorKind::InvalidModel, "input 0 must be a sequence");
  return *node.info(0).item;
}

std::span<const Tensor> items_of(const Inputs& inputs) {
  require(inputs.type(0) == DataType::Sequence, "input 0 is an empty optional");
  return inputs.info(0).data.items();
}

/// Input `index` as a place in a sequence, up to `most`.
int64_t position_in(const Inputs& inputs, size_t index, int64_t most) {
  const int64_t size = std::ssize(items_of(inputs));
  const int64_t position = inputs.has(index) ? inputs.dim(index).number() : most;
  require(position >= -size && position <= most && most >= 0, "position {} is outside a sequence of {}", position,
          size);
  return position < 0 ? position + size : position;
}

/// An operator given by two functions: what is known of its one output, and its value.
class SimpleCollectionOperator final : public CollectionOperator {
 public:
  using Describe = TensorInfo (*)(const Inputs&, const Attributes&);
  using Compute = Tensor (*)(const Inputs&, const Attributes&, Threads);

  SimpleCollectionOperator(const Attributes& attributes, Describe describe, Compute compute)
      : attributes_(attributes), describe_(describe), compute_(compute) {}

  void infer_types(Inference& node) const override { node.set_info(describe_(node, attributes_)); }
  void infer_shapes(Inference& /*node*/) const override {}
  std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const override {
    return {compute_(inputs, attributes_, threads)};
  }

 private:
  Attributes attributes_;
  Describe describe_;
  Compute compute_;
};

Tensor insert_item(const Inputs& inputs, const Attributes& /*attributes*/, Threads /*threads*/) {
  const std::span<const Tensor> items = items_of(inputs);
  const int64_t position = position_in(inputs, 2, std::ssize(items));
  if (position == std::ssize(items)) return appended(inputs.info(0).data, inputs.info(1).data);
  std::vector<Tensor> longer(items.begin(), items.end());
  longer.insert(longer.begin() + position, inputs.info(1).data);
  return Tensor::sequence(std::move(longer));
}

Tensor erase_item(const Inputs& inputs, const Attributes& /*attributes*/, Threads /*threads*/) {
  std::vector<Tensor> items(items_of(inputs).begin(), items_of(inputs).end());
  items.erase(items.begin() + position_in(inputs, 1, std::ssize(items) - 1));
  return Tensor::sequence(std::move(items));
}

TensorInfo describe_construction(const Inputs& node, const Attributes& /*attributes*/) {
  node.require_same_type();
  TensorInfo item = node.info(0);
  for (size_t index = 1; index < node.count(); ++index) item = common_info(item, node.info(index));
  return sequence_of(item);
}

Tensor construct_sequence(const Inputs& inputs, const Attributes& /*attributes*/, Threads /*threads*/) {
  std::vector<Tensor> items;
  for (size_t index = 0; index < inputs.count(); ++index) items.push_back(inputs.info(index).data);
  return Tensor::sequence(std::move(items));
}

TensorInfo describe_split(const Inputs& node, const Attributes& attributes) {
  if (is_collection(node.type(0))) fail(ErrorKind::InvalidModel, "input 0 must be a tensor");
  TensorInfo item = node.info(0).without_symbols();
  if (item.shape && !item.shape->empty() && !node.has(1) && !attributes.flag("keepdims", true)) item.shape->pop_back();
  return sequence_of(item);
}

Tensor split_to_sequence(const Inputs& inputs, const Attributes& attributes, Threads /*threads*/) {
  const Tensor& x = inputs.info(0).data;
  const size_t axis = resolve_axis(attributes.integer("axis", 0), x.rank());
  const int64_t length = x.shape()[axis];
  Ints sizes = inputs.has(1) ? integers_of(inputs.info(1).data) : Ints{1};
  if (!inputs.has(1) || inputs.rank(1) == 0) {
    const int64_t size = sizes[0];
    require(size > 0, "the size of the pieces is {}", size);
    require_room(static_cast<double>(ceil_div(length, size)) * sizeof(Tensor));
    sizes.assign(ceil_div(length, size), size);
    if (length % size != 0) sizes.back() = length % size;
  }
  std::vector<Tensor> items;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= length - start, "the sizes do not fit axis {}, of size {}", axis, length);
    items.push_back(
        part_of(x, axis, std::exchange(start, start + size), size, inputs.has(1) || attributes.flag("keepdims", true)));
  }
  require(start == length, "the sizes add up to {}, but axis {} has size {}", start, axis, length);
  return Tensor::sequence(std::move(items));
}

TensorInfo describe_concatenation(const Inputs& node, const Attributes& attributes) {
  TensorInfo joined = item_info(node);
  if (joined.shape && attributes.flag("new_axis")) joined.shape->push_back(Dim::unknown());
  return joined;
}

TensorInfo describe_optional(const Inputs& node, const Attributes& attributes) {
  return node.has(0) ? node.info(0).without_symbols() : TensorInfo::of(attributes.required<Port>("type"));
}

Tensor element_of_optional(const Inputs& inputs, const Attributes& /*attributes*/, Threads /*threads*/) {
  require(static_cast<bool>(inputs.info(0).data), "the optional is empty");
  return inputs.info(0).data;
}

}  // namespace

TensorInfo common_info(const TensorInfo& a, const TensorInfo& b) {
  if (a.type != b.type) fail(ErrorKind::InvalidModel, "one value cannot be both {} and {}", a.type, b.type);
  TensorInfo common = a.without_symbols();
  if (a.item && b.item) common.item = std::make_shared<TensorInfo>(common_info(*a.item, *b.item));
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) common.shape.reset();
  for (size_t axis = 0; common.shape && axis < common.shape->size(); ++axis) {
    if ((*common.shape)[axis] != (*b.shape)[axis]) (*common.shape)[axis] = Dim::unknown();
  }
  return common;
}

TensorInfo with_free_sizes(const TensorInfo& info) {
  TensorInfo loose = info.without_symbols();
  if (loose.shape) std::ranges::fill(*loose.shape, Dim::unknown());
  return loose;
}

TensorInfo sequence_of(const TensorInfo& item) {
  return {DataType::Sequence, Dims{Dim::unknown()}, std::nullopt, std::make_shared<TensorInfo>(with_free_sizes(item))};
}

Tensor part_of(const Tensor& tensor, size_t axis, int64_t start, int64_t count, bool keeps_axis) {
  Shape shape = tensor.shape();
  Strides strides = tensor.strides();
  shape[axis] = count;
  const std::byte* data =
      view_of(tensor).data +
      (element_count(shape) > 0 ? start * strides[axis] * static_cast<int64_t>(size_of(tensor.type())) : 0);
  if (!keeps_axis) {
    shape.erase(axis);
    strides.erase(axis);
  }
  return Tensor::wrap(tensor.type(), std::move(shape), std::move(strides), data, tensor.owner());
}

Tensor join_tensors(std::span<const Tensor> parts, int64_t given_axis, bool stacks, Threads threads) {
  require(!parts.empty(), "there is nothing to join");
  require(parts[0] && !is_collection(parts[0].type()), "{} cannot be joined", parts[0]);
  Shape shape = parts[0].shape();
  const size_t axis = resolve_axis(given_axis, shape.size() + (stacks ? 1 : 0));
  if (stacks) shape.insert(axis, 0);
  shape[axis] = 0;
  for (const Tensor& part : parts) shape[axis] += stacks || part.rank() != shape.size() ? 1 : part.shape()[axis];

  const Tensor joined = Tensor::uninitialized(parts[0].type(), shape);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const int64_t count = stacks || part.rank() != shape.size() ? 1 : part.shape()[axis];
    const Tensor place = part_of(joined, axis, std::exchange(start, start + count), count, !stacks);
    require(place.shape() == part.shape() && place.type() == part.type(), "{} cannot be joined with {}", part,
            parts[0]);
    Copy(view_of(place), view_of(part))(threads);
  }
  return joined;
}

void add_collections(Registry& registry) {
  const auto add = [&](std::string name, Arity inputs, SimpleCollectionOperator::Describe describe,
                       SimpleCollectionOperator::Compute compute) {
    registry.add<SimpleCollectionOperator>(std::move(name), inputs, 1, describe, compute);
  };
  const auto same_sequence = [](const Inputs& node, const Attributes&) { return sequence_of(item_info(node)); };

  add(
      "SequenceEmpty", 0,
      [](const Inputs&, const Attributes& attributes) {
        return sequence_of({attributes.data_type("dtype", DataType::Float32)});
      },
      construct_sequence);
  add("SequenceConstruct", {1, Arity::kAny}, describe_construction, construct_sequence);
  add(
      "SequenceInsert", {2, 3},
      [](const Inputs& node, const Attributes&) { return sequence_of(common_info(item_info(node), node.info(1))); },
      insert_item);
  add("SequenceErase", {1, 2}, same_sequence, erase_item);
  add("SplitToSequence", {1, 2}, describe_split, split_to_sequence);
  add(
      "SequenceAt", 2, [](const Inputs& node, const Attributes&) { return item_info(node); },
      [](const Inputs& inputs, const Attributes&, Threads) {
        return items_of(inputs)[position_in(inputs, 1, std::ssize(items_of(inputs)) - 1)];
      });
  add(
      "SequenceLength", 1,
      [](const Inputs& node, const Attributes&) {
        item_info(node);
        return TensorInfo{DataType::Int64, Dims()};
      },
      [](const Inputs& inputs, const Attributes&, Threads) { return Tensor({}, {std::ssize(items_of(inputs))}); });
  add("ConcatFromSequence", 1, describe_concatenation,
      [](const Inputs& inputs, const Attributes& attributes, Threads threads) {
        return join_tensors(items_of(inputs), attributes.required<int64_t>("axis"), attributes.flag("new_axis"),
                            threads);
      });

  add("Optional", {0, 1}, describe_optional,
      [](const Inputs& inputs, const Attributes&, Threads) { return inputs.has(0) ? inputs.info(0).data : Tensor(); });
  add("OptionalGetElement", 1, describe_optional, element_of_optional);
  add(
      "OptionalHasElement", {0, 1}, [](const Inputs&, const Attributes&) { return TensorInfo{DataType::Bool, Dims()}; },
      [](const Inputs& inputs, const Attributes&, Threads) {
        return Tensor({}, {inputs.has(0) && inputs.info(0).data});
      });
}

}  // namespace ortolan
