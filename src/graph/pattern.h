// Patterns that read like the formulas they match, such as `x * node("Sigmoid", {x})`.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace ortolan {

class Match;

class Pattern {
 public:
  /// Any value that passes `test`, and the same one wherever this pattern is used again.
  static Pattern any(std::function<bool(const Value&)> test = nullptr);

  /// A constant of one element, equal to `number` within the rounding of an exporter.
  Pattern(double number);

  /// The output of a node of that type, whose first inputs match. Add and Mul match either way round.
  static Pattern node(std::string type, std::vector<Pattern> inputs, std::function<bool(const Node&)> test = nullptr);

  /// The first of these that lets the whole pattern match.
  static Pattern either(std::vector<Pattern> alternatives);

  /// Matches at the node's output. Fails if replacing the node would leave a matched node in use elsewhere.
  std::optional<Match> match(const Node& root) const;

  friend Pattern operator+(const Pattern& a, const Pattern& b) { return node("Add", {a, b}); }
  friend Pattern operator-(const Pattern& a, const Pattern& b) { return node("Sub", {a, b}); }
  friend Pattern operator*(const Pattern& a, const Pattern& b) { return node("Mul", {a, b}); }
  friend Pattern operator/(const Pattern& a, const Pattern& b) { return node("Div", {a, b}); }

 private:
  friend class Match;
  struct Term;

  explicit Pattern(Term term);

  std::shared_ptr<const Term> term_;
};

class Match {
 public:
  /// What `part` matched; null if it lay in an alternative that was not taken.
  Value* operator[](const Pattern& part) const;

 private:
  friend class Pattern;
  using Next = FunctionRef<bool()>;

  bool match(const Pattern& pattern, Value* value, Next next);
  bool match_term(const Pattern::Term& term, Value& value, Next next);
  bool match_inputs(const Pattern::Term& term, const Node& node, size_t index, bool swapped, Next next);
  bool is_self_contained(const Node& root) const;

  std::vector<std::pair<const Pattern::Term*, Value*>> bound_;
};

/// The value of a floating-point constant of one element.
std::optional<double> scalar_of(const Value& value);

}  // namespace ortolan
