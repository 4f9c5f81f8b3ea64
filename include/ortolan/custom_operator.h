// Adding an operator of your own:
//
//   options.operators["acme.Swoosh"] = [](const CustomNode& node) -> Kernel {
//     return [](std::span<const Tensor> inputs) { return std::vector{swoosh(inputs[0])}; };
//   };
#pragma once

#include <ortolan/port.h>

#include <functional>

namespace ortolan {

/// Computes a node's outputs from its inputs, which are dense, or empty where the model omits them. It may be called
/// on several threads at once. It reports a failure by throwing.
using Kernel = std::function<std::vector<Tensor>(std::span<const Tensor> inputs)>;

/// One use of a custom operator in a model.
struct CustomNode {
  std::string name;
  int64_t opset = 0;                         ///< The version of the operator's domain that the model imports.
  std::map<std::string, Tensor> attributes;  ///< A single number or string has rank 0.
  std::vector<Port> inputs;                  ///< As far as they are known at load.
  std::vector<Tensor> constants;             ///< For each input its value, or an empty tensor if it is not a constant.

  /// They have the types and ranks that the model declares, or else the first input's type and any rank. The operator
  /// corrects them if it knows better, and every run is held to them.
  std::vector<Port> outputs;
};

/// Is called for each node at load.
using CustomOperator = std::function<Kernel(CustomNode& node)>;

}  // namespace ortolan
