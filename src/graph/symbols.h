// Inference at load, when some sizes are still symbols.
#pragma once

#include "graph/graph.h"

namespace ortolan {

/// Every symbol stands for one axis of one value. Two axes with the same name in the file get a symbol each, since
/// nothing makes them equal.
class Symbols {
 public:
  struct Source {
    Value* value;
    size_t axis;
  };

  /// Starts with the free axes of the graph's inputs.
  explicit Symbols(const Graph& graph);

  /// Gives a new symbol to each axis of `value` that is unknown.
  void name_unknown_axes(Value& value);

  const Source& source(int symbol) const { return sources_[symbol]; }

 private:
  std::vector<Source> sources_;
};

/// Runs an operator's rules for shapes and contents, as far as its inputs allow. The output types are set already.
void infer_shapes_and_contents(const Operator& op, Inference& inference);

}  // namespace ortolan
