// What If, Loop, Scan and SequenceMap share.
#pragma once

#include "ops/collections.h"

namespace ortolan {

/// Runs bodies, which take their own inputs and then the node's last `capture_count`.
class ControlFlow : public CollectionOperator {
 public:
  ControlFlow(std::vector<TensorInfo> outputs, size_t capture_count)
      : outputs_(std::move(outputs)), capture_count_(capture_count) {}

  void infer_types(Inference& node) const final {
    for (size_t index = 0; index < outputs_.size(); ++index) node.set_info(outputs_[index], index);
  }

  void infer_shapes(Inference& /*node*/) const final {}

 protected:
  size_t own_input_count(const Inputs& inputs) const { return inputs.count() - capture_count_; }
  size_t output_count() const { return outputs_.size(); }

  std::vector<Tensor> call(const Body& body, std::span<const Tensor> own, const Inputs& inputs, Threads threads) const;

  /// What output `index` gathered in each turn, stacked along `axis`.
  Tensor stacked(size_t index, std::span<const Tensor> turns, int64_t axis, Threads threads) const;

 private:
  std::vector<TensorInfo> outputs_;
  size_t capture_count_;
};

/// Throws unless the attribute is a subgraph with that many outputs.
const Subgraph& subgraph_of(Builder& node, std::string_view name, size_t output_count);

/// Compiles a body some of whose outputs, from `first_output` on, come back as its inputs [first, last). `inputs`
/// starts as what is known of the first turn, and ends as what is true of all.
BodyPtr compile_loop(Builder& node, const Subgraph& subgraph, std::vector<TensorInfo>& inputs, size_t first,
                     size_t last, size_t first_output);

/// What is known of a body's output when those of all turns are stacked along `axis`.
TensorInfo stacked_info(const TensorInfo& turn, int64_t axis);

/// Adds the operator, on the node's inputs and captures, as the node's composition.
void add_control_flow(Builder& node, OperatorPtr op, size_t least_input_count = 0);

}  // namespace ortolan
