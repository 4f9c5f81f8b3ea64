// From the nodes that a model has to nodes that can run, with all that can be known of them at load.
#pragma once

#include <unordered_set>

#include "graph/registry.h"
#include "graph/symbols.h"

namespace ortolan {

class Lowering {
 public:
  struct Setting {
    const Registry& registry;
    std::function<BodyPtr(Graph)> compile;

    /// A subgraph may never run, so a clash of shapes in it is left for the run to report.
    bool is_subgraph;
  };

  Lowering(Graph& graph, Setting setting) : graph_(graph), setting_(std::move(setting)), symbols_(graph) {}

  /// Goes through the graph in order. Each node is inferred and then given to `visit`, which may edit it; or else it is
  /// replaced by its composition. Throws at the end if any node cannot run, listing all that cannot.
  void run(FunctionRef<void(Node&)> visit);

  /// Adds a node that a composition wants, lowering it at once. Returns what stands for its outputs.
  std::vector<Value*> emit(Node node);

  Graph& graph() const { return graph_; }
  const Setting& setting() const { return setting_; }
  const Symbols& symbols() const { return symbols_; }

 private:
  /// What stands for the node's outputs, which is those themselves unless it was composed.
  std::vector<Value*> lower(Node& node);
  bool infer_types(const Node& node, Inference& inference) const;
  void infer_shapes(const Node& node, Inference& inference);
  std::vector<Value*> compose(const Node& node);
  Value* unrounded(const Value* value) const;
  bool moves_unrounded_values(const Node& node) const;
  void compose_in_float32(Builder& builder, const Node& node);

  Graph& graph_;
  Setting setting_;
  Symbols symbols_;

  /// The narrow floats that were computed as float32.
  std::unordered_set<const Value*> rounded_;
};

}  // namespace ortolan
