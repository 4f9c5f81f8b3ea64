// The first half of binding: the shape of every value, for as many nodes as the tensors at hand allow.
#pragma once

#include <unordered_map>

#include "runtime/segment.h"

namespace ortolan {

class SegmentShapes {
 public:
  struct Slot {
    TensorInfo info;
    bool is_input = false;  // Made before the segment.
    bool data_was_read = false;
    bool is_read_in_run = false;
    const View* view = nullptr;  // For the second half to fill in.
  };

  struct InferredNode {
    const Node* node;
    Inference inference;
    bool is_computed;  // Its outputs are small and the same in every run, so their infos hold them already.
  };

  SegmentShapes(const Plan& plan, size_t begin, const LiveTensors& live);

  const std::vector<InferredNode>& nodes() const { return nodes_; }
  const std::vector<const Value*>& inputs() const { return inputs_; }
  bool is_on_device() const { return is_on_device_ == true; }
  Slot& slot(const Value& value) { return slots_.at(&value); }

  /// Whether the segment makes `value` by a step.
  bool computes_in_run(const Value& value) const;

 private:
  bool can_plan(const Node& node) const;
  bool infer_node(const Node& node);
  const TensorInfo* info_of(const Value* value);
  bool is_same_in_every_run(const Node& node, const Inference& inference) const;

  const Plan& plan_;
  const LiveTensors& live_;
  std::unordered_map<const Value*, Slot> slots_;
  std::vector<const Value*> inputs_;
  std::vector<InferredNode> nodes_;
  std::optional<bool> is_on_device_;  // The first node that has work to do in a run decides.
};

}  // namespace ortolan
