// From values that were written as text, and so have neither a type nor always all their axes, to an input.
#pragma once

#include <ortolan/ortolan.h>

namespace ortolan::cli {

bool is_real(DataType type);

/// Collects values for a tensor of one type. Each add() throws if that cannot hold the value.
class Elements {
 public:
  explicit Elements(DataType type);

  void add(int64_t number);
  void add(double number);
  void add(std::string text);

  Tensor to_tensor(const Shape& shape) const;

 private:
  DataType type_;
  bool is_real_;
  std::vector<int64_t> integers_;
  std::vector<double> reals_;
  std::vector<std::string> texts_;
};

/// A shape that `port` takes and that holds the same values in the same order, such as [1, 4] for [4], or [2, 1, 8, 8]
/// for two rows of 64. If there is none, it is `shape`.
Shape shape_to_fit(const Shape& shape, const Port& port);

}  // namespace ortolan::cli
