// From a bad value back to the node that began it.
#pragma once

#include "comparison.h"
#include "request.h"

namespace ortolan::cli {

struct Culprit {
  const WrittenNode* node;  // Null if it is an input or a weight.
  std::string value;
  std::string evidence;
};

class Tracer {
 public:
  Tracer(const Request& request, const Outline& outline, const std::vector<NamedTensor>& inputs);

  /// The node that made `value`, or null.
  const WrittenNode* producer_of(const std::string& value) const;

  /// Follows NaN upstream from `output` to the node that made it from inputs without any.
  Culprit origin_of_nan(const Model& model, const std::string& output) const;

  /// The first of the values before `output` on which the two differ. Only those that `rewritten` computes anyway are
  /// fetched, since asking for another would undo the fusion that hides it.
  Culprit first_difference(const Model& rewritten, const Model& plain, const std::string& output,
                           double tolerance) const;

 private:
  /// With `value` itself, in the graph's order.
  std::vector<std::string> values_before(const std::string& value) const;

  const Request& request_;
  const Outline& outline_;
  const std::vector<NamedTensor>& inputs_;
  std::map<std::string, const WrittenNode*> producers_;
};

}  // namespace ortolan::cli
