#pragma once

#include <ortolan/export.h>
#include <ortolan/tensor.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ortolan {

/// One axis of a model's input or output: a fixed size, or a free axis that may have a name.
struct Dimension {
  std::optional<int64_t> size;
  std::string name;
  std::string denotation;  ///< What the axis means, such as "DATA_BATCH". Few models say.

  /// Some exporters call every free axis "?".
  bool is_named() const { return !name.empty() && name != "?"; }

  friend bool operator==(const Dimension&, const Dimension&) = default;
};

/// An input or output as the model declares it.
struct ORTOLAN_API Port {
  std::string name;
  DataType type = DataType::Undefined;
  std::optional<std::vector<Dimension>> dimensions;  ///< Absent if even the rank is free.

  std::vector<Port> parts;   ///< What a sequence holds; or a map's keys, and then its values.
  bool is_optional = false;  ///< It may be an empty Tensor(), or be left out of the inputs.
  std::string denotation;    ///< What it holds, such as "IMAGE". Few models say.

  /// The shape with the free axes filled in by name. Throws if an axis is left without a size.
  Shape shape(const std::map<std::string, int64_t>& free_sizes = {}) const;

  /// Whether `shape` has the declared rank and every fixed size.
  bool admits(const Shape& shape) const;
};

/// Such as "float32[batch, 3, ?, ?]".
ORTOLAN_API std::string to_string(const Port& port);

}  // namespace ortolan
