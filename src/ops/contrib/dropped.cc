// Operators that early versions of the standard had.
#include "ops/compose.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

void crop(Builder& node) {
  const auto border = node.attributes().required<Ints>("border");
  const Ints size = node.attributes().integers("scale");
  if (border.size() != 4 || (!size.empty() && size.size() != 2))
    fail(ErrorKind::InvalidModel, "border needs four entries, and scale two");
  const Expr starts = list_of(node, {border[1], border[0]});
  const Expr ends = size.empty() ? shape_of(node.input(0), 2) - Ints{border[3], border[2]} : starts + size;
  node.set_output(op("Slice", {node.input(0), starts, ends, Ints{2, 3}}));
}

void image_scaler(Builder& node) {
  const Expr scaled = node.input(0) * node.attributes().real("scale", 1);
  const Tensor bias = node.attributes().any_of({"bias"});
  node.set_output(bias ? scaled + along_axis(node.constant(bias.cast(scaled.type())), scaled, 1) : scaled);
}

}  // namespace

void add_dropped_operators(Registry& registry) {
  registry.compose("Affine", 1, 1, [](Builder& node) {
    node.set_output(node.input(0) * node.attributes().real("alpha", 1) + node.attributes().real("beta", 0));
  });
  registry.compose("Crop", 1, 1, crop);
  registry.compose("ImageScaler", 1, 1, image_scaler);
}

}  // namespace ortolan
