#include "graph/pattern.h"

#include "base/convert.h"

namespace ortolan {

struct Pattern::Term {
  std::function<bool(const Value&)> test;
  std::string node_type;
  std::vector<Pattern> parts;  // A node's inputs or, with no node type, alternatives.
};

std::optional<double> scalar_of(const Value& value) {
  const Tensor& data = value.info.data;
  if (data.element_count() != 1 || !Floats::contains(data.type())) return std::nullopt;
  return doubles_of(data)[0];
}

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

Pattern::Pattern(double number)
    : Pattern(any([number](const Value& value) {
        const double rounding = !value.narrow_type ? 2e-7 : value.narrow_type == DataType::Float16 ? 0x1p-11 : 0x1p-8;
        const std::optional<double> scalar = scalar_of(value);
        const bool is_whole = number == std::round(number);
        return scalar && std::fabs(*scalar - number) <= (is_whole ? 0 : rounding * std::fabs(number));
      })) {}

Pattern Pattern::any(std::function<bool(const Value&)> test) {
  return Pattern(Term{std::move(test), "", {}});
}

Pattern Pattern::node(std::string type, std::vector<Pattern> inputs, std::function<bool(const Node&)> test) {
  Term term{nullptr, std::move(type), std::move(inputs)};
  if (test) term.test = [test = std::move(test)](const Value& value) { return test(*value.producer); };
  return Pattern(std::move(term));
}

Pattern Pattern::either(std::vector<Pattern> alternatives) {
  return Pattern(Term{nullptr, "", std::move(alternatives)});
}

std::optional<Match> Pattern::match(const Node& root) const {
  Match match;
  if (!match.match(*this, &root.output(), [&] { return match.is_self_contained(root); })) return std::nullopt;
  return match;
}

Value* Match::operator[](const Pattern& part) const {
  const auto found = std::ranges::find(bound_, part.term_.get(), &decltype(bound_)::value_type::first);
  return found == bound_.end() ? nullptr : found->second;
}

// Each step is given the rest of the search as `next`, so that a later failure makes it try its other choices.
bool Match::match(const Pattern& pattern, Value* value, Next next) {
  if (value == nullptr) return false;
  if (const Value* earlier = (*this)[pattern]) return earlier == value && next();
  const Pattern::Term& term = *pattern.term_;
  if (!term.node_type.empty()) {
    const Node* node = value->producer;
    const bool fits = node != nullptr && node->type == term.node_type && node->inputs.size() >= term.parts.size();
    if (!fits || &node->output() != value || !node->op->has_usual_meaning()) return false;
  }
  if (term.test && !term.test(*value)) return false;

  bound_.emplace_back(&term, value);
  if (match_term(term, *value, next)) return true;
  bound_.pop_back();
  return false;
}

bool Match::match_term(const Pattern::Term& term, Value& value, Next next) {
  if (!term.node_type.empty()) {
    const bool commutes = term.node_type == "Add" || term.node_type == "Mul";
    return match_inputs(term, *value.producer, 0, false, next) ||
           (commutes && match_inputs(term, *value.producer, 0, true, next));
  }
  if (term.parts.empty()) return next();
  return std::ranges::any_of(term.parts, [&](const Pattern& alternative) { return match(alternative, &value, next); });
}

bool Match::match_inputs(const Pattern::Term& term, const Node& node, size_t index, bool swapped, Next next) {
  if (index == term.parts.size()) return next();
  return match(term.parts[index], node.inputs[swapped ? 1 - index : index],
               [&] { return match_inputs(term, node, index + 1, swapped, next); });
}

bool Match::is_self_contained(const Node& root) const {
  std::vector<const Node*> nodes;
  for (const auto& [term, value] : bound_) {
    if (!term->node_type.empty() && std::ranges::count(nodes, value->producer) == 0) nodes.push_back(value->producer);
  }
  const auto is_used_only_here = [&](const Value* value) {
    int64_t uses = 0;
    for (const Node* node : nodes) uses += std::ranges::count(node->inputs, value);
    return uses == value->use_count;
  };
  return std::ranges::all_of(
      nodes, [&](const Node* node) { return node == &root || std::ranges::all_of(node->outputs, is_used_only_here); });
}

}  // namespace ortolan
