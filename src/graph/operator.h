// What an operator provides. It is immutable, and so shared by all the runs of a model.
#pragma once

#include <memory>

#include "base/memory.h"
#include "graph/inference.h"

namespace ortolan {

class Binder;
class Operator;

using OperatorPtr = std::shared_ptr<const Operator>;

/// An operator's one chance, at load, to repack its weights.
class Preparation {
 public:
  /// The value of a constant input, else nothing. The operator must not ask for that input again when it binds.
  virtual Tensor take_constant(size_t index) = 0;

  /// Memory that lasts as long as the model.
  virtual Memory allocate(size_t bytes) = 0;

  virtual const Inputs& inputs() const = 0;

 protected:
  ~Preparation() = default;
};

class Operator {
 public:
  virtual ~Operator() = default;

  /// Checks the input types and sets the output types. By default, any type passes from input 0 to every output.
  virtual void infer_types(Inference& node) const {
    for (size_t output = 0; output < node.output_count(); ++output) node.set_type(node.type(0), output);
  }

  /// Checks the input shapes, whose ranks are known, and sets the output shapes. Runs at load, over symbols, and again
  /// at bind, over numbers; whatever bind() needs to know must be asked for here.
  virtual void infer_shapes(Inference& node) const = 0;

  /// For operators that exporters use on shapes: the elements of a small integer output. Runs only at load.
  virtual std::optional<Dims> infer_contents(const Inference& /*node*/) const { return std::nullopt; }

  /// An operator that does the same with packed weights, or null.
  virtual OperatorPtr prepare(Preparation& /*preparation*/) const { return nullptr; }

  /// Says how to compute the outputs for the shapes at hand. It is not called if they are all empty.
  virtual void bind(Binder& binder) const = 0;

  /// Whether the outputs depend on nothing but the inputs' shapes.
  virtual bool reads_only_shapes() const { return false; }

  /// False where an old version's attributes give the node a meaning that its type does not have today.
  virtual bool has_usual_meaning() const { return true; }

  /// Whether the output is the inputs laid end to end along joined_axis(), so that their producers can write in place.
  virtual bool joins_inputs() const { return false; }
  virtual size_t joined_axis(size_t /*rank*/) const { return 0; }
};

}  // namespace ortolan
