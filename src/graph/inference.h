// What an operator's rules are told about its inputs, and what they tell about its outputs.
#pragma once

#include <ortolan/port.h>

#include <optional>

#include "base/dim.h"
#include "base/types.h"

namespace ortolan {

/// The most elements of a tensor whose contents are followed as Dims: enough for any list of axes or pads.
inline constexpr int64_t kMostFollowedElements = 64;

struct TensorInfo {
  static TensorInfo of(Tensor tensor);
  static TensorInfo of(const Port& port);

  bool has_fixed_shape() const { return shape && all_numbers(*shape); }

  /// The product of the sizes that are numbers, as a real so that it cannot overflow.
  double least_elements() const;

  /// The type and the sizes that are numbers: what holds in another graph, or in another turn of a loop.
  TensorInfo without_symbols() const;

  /// The type and the sizes that are numbers, as users are shown them.
  Port as_port(std::string name) const;

  /// Whether it is a short list of integers, or a single one.
  bool is_followed() const;

  DataType type = DataType::Undefined;
  std::optional<Dims> shape;     // Absent while the rank is unknown.
  std::optional<Dims> contents;  // One entry for each element of a small integer tensor that comes from shapes.
  std::shared_ptr<const TensorInfo> item;  // What a sequence holds, or a map's values. Only its type and rank count.
  Tensor data;
  bool data_varies = false;  // `data` is only this run's.
};

/// Such as "float32[1, ?, 64]".
std::string to_string(const TensorInfo& info);

/// A node's inputs, of which optional ones may be null.
class Inputs {
 public:
  explicit Inputs(SmallVector<const TensorInfo*> infos) : infos_(std::move(infos)) {}

  size_t count() const { return infos_.size(); }
  bool has(size_t index) const { return index < count() && infos_[index] != nullptr; }

  /// Throws for an omitted input, and so do those that follow.
  const TensorInfo& info(size_t index) const {
    if (!has(index)) [[unlikely]]
      fail(ErrorKind::InvalidModel, "an input that it needs is missing");
    return *infos_[index];
  }
  DataType type(size_t index) const { return info(index).type; }
  const Dims& shape(size_t index) const { return *info(index).shape; }
  size_t rank(size_t index) const { return shape(index).size(); }
  bool ranks_are_known() const;

  /// For an ImmediateOperator: the input, in row-major order without gaps.
  Tensor dense(size_t index) const;

  /// The input's value if it is the same in every run with these shapes, else null.
  const Tensor* constant(size_t index) const;

  /// The value of an input that decides a shape, or null. A rule that lacks it leaves the shape unknown, and is asked
  /// again once the value has been computed.
  const Tensor* data(size_t index) const;

  /// The same for a list of integers, which may hold symbols and unknowns. Absent if even its length is unknown.
  std::optional<Dims> dims(size_t index) const;

  /// The same for one integer.
  Dim dim(size_t index) const;

  /// The same, but only for an input that may come from shapes.
  std::optional<Dims> contents(size_t index) const { return info(index).is_followed() ? dims(index) : std::nullopt; }

  /// The same for a list that is of use only as numbers.
  std::optional<Shape> numbers(size_t index) const;

  /// Whether a rule looked at the input's value, so that its result holds only for that value.
  bool was_read(size_t index) const { return (read_ & bit_of(index)) != 0; }

  /// Whether a rule asked for a value that is not there yet. Its shapes may be right, but have not been fully checked.
  bool lacked_data() const { return lacked_data_; }

  void require_type(size_t index, bool (*is_allowed)(DataType)) const;

  /// Inputs [first, last), where given, must have one type.
  void require_same_type(size_t first = 0, size_t last = SIZE_MAX) const;

 private:
  static uint64_t bit_of(size_t index) { return uint64_t{1} << std::min<size_t>(index, 63); }

  SmallVector<const TensorInfo*> infos_;
  mutable uint64_t read_ = 0;
  mutable bool lacked_data_ = false;
};

class Inference : public Inputs {
 public:
  Inference(Inputs inputs, SmallVector<TensorInfo*> outputs)
      : Inputs(std::move(inputs)), outputs_(std::move(outputs)) {}

  size_t output_count() const { return outputs_.size(); }
  const TensorInfo& output(size_t index = 0) const { return *outputs_[index]; }

  // Optional outputs that the node lacks are passed over.
  void set_type(DataType type, size_t output = 0);
  void set_shape(Dims shape, size_t output = 0);
  void set_info(TensorInfo info, size_t output = 0) { *outputs_[output] = std::move(info); }
  void set_contents(std::optional<Dims> contents) { outputs_[0]->contents = std::move(contents); }

 private:
  SmallVector<TensorInfo*> outputs_;
};

/// An axis number from the model, which may count from the end, as an index below `rank`.
size_t resolve_axis(int64_t axis, size_t rank);

/// The same for a list, in which no axis may come twice.
SmallVector<size_t> resolve_axes(const Shape& axes, size_t rank);

/// The shape that NumPy's broadcasting gives.
Dims broadcast_shapes(const Dims& a, const Dims& b);

/// Whether `shape` might be broadcast to `target` without changing it.
bool may_broadcast_to(const Dims& shape, const Dims& target);

}  // namespace ortolan
