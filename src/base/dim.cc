#include "base/dim.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/integers.h"

namespace ortolan {
namespace symbolic {

enum class Function { Symbol, FloorDiv, Min, Max, Broadcast, ValueOr };

/// What sums and products cannot take apart: a symbol, or a function of other dims.
struct Atom {
  Function function;
  int symbol;
  std::vector<Dim> arguments;
  std::string spelling;

  friend bool operator==(const Atom& a, const Atom& b) { return a.spelling == b.spelling; }
  friend auto operator<=>(const Atom& a, const Atom& b) { return a.spelling <=> b.spelling; }
};

struct Term {
  int64_t coefficient;
  std::vector<Atom> factors;  // Sorted.
};

using Polynomial = std::vector<Term>;

}  // namespace symbolic

namespace {

using namespace symbolic;

// A longer expression becomes unknown, which bounds the cost of every operation on dims.
constexpr size_t kLongestSpelling = 240;

int64_t add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} overflows", a, b);
  return sum;
}

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size {} * {} overflows", a, b);
  return product;
}

int64_t apply(Function function, int64_t a, int64_t b) {
  switch (function) {
    case Function::FloorDiv:
      return b > 0 ? floor_div(a, b) : 0;
    case Function::Min:
      return std::min(a, b);
    case Function::Max:
      return std::max(a, b);
    case Function::Broadcast:
      return a == 1 ? b : a;
    default:
      return a == 0 ? b : a;
  }
}

bool is_non_negative(const Atom& atom) {
  const auto holds = [](const Dim& dim) { return dim.is_non_negative(); };
  if (atom.function == Function::Broadcast) return true;
  if (atom.function == Function::Max) return std::ranges::any_of(atom.arguments, holds);
  return std::ranges::all_of(atom.arguments, holds);
}

/// `dividend / divisor`, if that leaves no remainder whatever the symbols are.
std::optional<Term> divide_exactly(const Term& dividend, const Term& divisor) {
  if (divisor.coefficient <= 0 || dividend.coefficient % divisor.coefficient != 0) return std::nullopt;
  if (!std::ranges::includes(dividend.factors, divisor.factors, std::less())) return std::nullopt;
  Term quotient{dividend.coefficient / divisor.coefficient, {}};
  std::ranges::set_difference(dividend.factors, divisor.factors, std::back_inserter(quotient.factors), std::less());
  return quotient;
}

}  // namespace

/// A polynomial in canonical form, so that equal expressions are spelled alike. Unknown has no terms.
struct Dim::Expression {
  Polynomial terms;
  std::string spelling;
};

struct DimAlgebra {
  static Polynomial terms(const Dim& dim) {
    if (!dim.is_number()) return dim.expression_->terms;
    return dim.number() == 0 ? Polynomial{} : Polynomial{Term{dim.number(), {}}};
  }

  static Dim sum(Polynomial terms) {
    std::ranges::sort(terms, std::less(), &Term::factors);
    Polynomial merged;
    for (Term& term : terms) {
      if (!merged.empty() && merged.back().factors == term.factors) {
        merged.back().coefficient = add(merged.back().coefficient, term.coefficient);
      } else {
        merged.push_back(std::move(term));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (merged.empty()) return 0;
    if (merged.size() == 1 && merged[0].factors.empty()) return merged[0].coefficient;

    std::string spelling = join(merged, "+", spell);
    if (spelling.size() > kLongestSpelling) return Dim::unknown();
    return expression({std::move(merged), std::move(spelling)});
  }

  static Dim call(Function function, std::vector<Dim> arguments) {
    constexpr std::array kNames{"", "div", "min", "max", "broadcast", "or"};
    if (std::ranges::any_of(arguments, &Dim::is_unknown)) return Dim::unknown();
    if (function != Function::FloorDiv && function != Function::ValueOr) {
      std::ranges::sort(arguments, {}, [](const Dim& dim) { return to_string(dim); });
      arguments.erase(std::unique(arguments.begin(), arguments.end()), arguments.end());
    }
    std::string spelling = text("{}({})", kNames[static_cast<size_t>(function)], join(arguments, ","));
    return sum({Term{1, {Atom{function, 0, std::move(arguments), std::move(spelling)}}}});
  }

  /// The arguments if `dim` is a call of `function`, else `dim` itself.
  static std::vector<Dim> operands(Function function, const Dim& dim) {
    const Polynomial all = terms(dim);
    const bool is_atom = all.size() == 1 && all[0].coefficient == 1 && all[0].factors.size() == 1;
    return is_atom && all[0].factors[0].function == function ? all[0].factors[0].arguments : std::vector{dim};
  }

  /// For min, max and broadcast, in which neither order nor repetition matters.
  static Dim merge(Function function, const Dim& a, const Dim& b) {
    std::vector<Dim> arguments = operands(function, a);
    for (const Dim& more : operands(function, b)) arguments.push_back(more);
    return call(function, std::move(arguments));
  }

  static Dim expression(Dim::Expression expression) {
    Dim dim;
    dim.expression_ = std::make_shared<const Dim::Expression>(std::move(expression));
    return dim;
  }

  static std::string spell(const Term& term) {
    std::string factors = join(term.factors, "*", [](const Atom& atom) { return atom.spelling; });
    if (factors.empty()) return std::to_string(term.coefficient);
    return term.coefficient == 1 ? factors : text("{}*{}", term.coefficient, factors);
  }
};

Dim Dim::symbol(int id) {
  return DimAlgebra::sum({Term{1, {Atom{Function::Symbol, id, {}, text("s{}", id)}}}});
}

Dim Dim::unknown() {
  return DimAlgebra::expression({{}, "?"});
}

bool Dim::is_unknown() const {
  return expression_ && expression_->terms.empty();
}

bool Dim::is_non_negative() const {
  if (is_number()) return number_ >= 0;
  return !is_unknown() && std::ranges::all_of(expression_->terms, [](const Term& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, ortolan::is_non_negative);
  });
}

bool Dim::vanishes_with(const Dim& other) const {
  if (is_unknown() || other.is_unknown()) return false;
  if (*this == other) return true;
  const std::vector<Dim> own = DimAlgebra::operands(Function::Broadcast, *this);
  return std::ranges::all_of(DimAlgebra::operands(Function::Broadcast, other),
                             [&](const Dim& dim) { return std::ranges::count(own, dim) > 0; });
}

bool Dim::has_coefficients_within(int64_t limit) const {
  return std::ranges::all_of(DimAlgebra::terms(*this),
                             [&](const Term& term) { return term.coefficient >= -limit && term.coefficient <= limit; });
}

void Dim::for_each_symbol(FunctionRef<void(int)> visit) const {
  for (const Term& term : DimAlgebra::terms(*this)) {
    for (const Atom& atom : term.factors) {
      if (atom.function == Function::Symbol) visit(atom.symbol);
      for (const Dim& argument : atom.arguments) argument.for_each_symbol(visit);
    }
  }
}

int64_t Dim::evaluate(FunctionRef<int64_t(int)> symbol_value) const {
  if (is_number()) return number_;
  const auto evaluate_atom = [&](const Atom& atom) {
    if (atom.function == Function::Symbol) return symbol_value(atom.symbol);
    int64_t value = atom.arguments[0].evaluate(symbol_value);
    for (size_t i = 1; i < atom.arguments.size(); ++i) {
      value = apply(atom.function, value, atom.arguments[i].evaluate(symbol_value));
    }
    return value;
  };
  int64_t sum = 0;
  for (const Term& term : expression_->terms) {
    int64_t product = term.coefficient;
    for (const Atom& atom : term.factors) product = multiply(product, evaluate_atom(atom));
    sum = add(sum, product);
  }
  return sum;
}

bool Dim::same_expression(const Dim& a, const Dim& b) {
  return a.expression_ && b.expression_ && !a.is_unknown() && a.expression_->spelling == b.expression_->spelling;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return add(a.number(), b.number());
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  Polynomial terms = DimAlgebra::terms(a);
  for (Term& term : DimAlgebra::terms(b)) terms.push_back(std::move(term));
  return DimAlgebra::sum(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return multiply(a.number(), b.number());
  if (a == 1) return b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  Polynomial terms;
  for (const Term& left : DimAlgebra::terms(a)) {
    for (const Term& right : DimAlgebra::terms(b)) {
      Term& term = terms.emplace_back(Term{multiply(left.coefficient, right.coefficient), {}});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), std::less());
    }
  }
  return DimAlgebra::sum(std::move(terms));
}

Dim floor_div(const Dim& value, const Dim& divisor) {
  if (value.is_number() && divisor.is_number()) return apply(Function::FloorDiv, value.number(), divisor.number());
  const Polynomial divisor_terms = DimAlgebra::terms(divisor);
  if (value.is_unknown() || divisor_terms.size() != 1) return DimAlgebra::call(Function::FloorDiv, {value, divisor});

  Polynomial quotient;
  Polynomial remainder;
  for (const Term& term : DimAlgebra::terms(value)) {
    const auto exact = divide_exactly(term, divisor_terms[0]);
    (exact ? quotient : remainder).push_back(exact.value_or(term));
  }
  const Dim rest = DimAlgebra::sum(std::move(remainder));
  const bool rest_is_simple = rest == 0 || (rest.is_number() && divisor.is_number());
  const Dim divided = rest_is_simple ? Dim(apply(Function::FloorDiv, rest.number(), divisor.number()))
                                     : DimAlgebra::call(Function::FloorDiv, {rest, divisor});
  return DimAlgebra::sum(std::move(quotient)) + divided;
}

namespace {

/// Whether a <= b for every value of the symbols. Exporters write 2^63 - 1 for "to the end", beyond any size.
bool never_above(const Dim& a, const Dim& b) {
  constexpr int64_t kBeyondAnySize = int64_t{1} << 60;
  if (a.is_number() && b.is_number()) return a.number() <= b.number();
  if (b.is_number() && std::abs(b.number() / 2) > kBeyondAnySize) return b.number() > 0;
  if (a.is_number() && std::abs(a.number() / 2) > kBeyondAnySize) return a.number() < 0;
  return (b - a).is_non_negative();
}

}  // namespace

Dim min(const Dim& a, const Dim& b) {
  if (never_above(a, b)) return a;
  return never_above(b, a) ? b : DimAlgebra::merge(Function::Min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  if (never_above(a, b)) return b;
  return never_above(b, a) ? a : DimAlgebra::merge(Function::Max, a, b);
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == 1 || a == b) return b;
  if (b == 1 || a.is_number()) return a;
  return b.is_number() ? b : DimAlgebra::merge(Function::Broadcast, a, b);
}

Dim value_or(const Dim& value, const Dim& if_zero) {
  if (value.is_number()) return value == 0 ? if_zero : value;
  return if_zero.vanishes_with(value) ? value : DimAlgebra::call(Function::ValueOr, {value, if_zero});
}

std::string to_string(const Dim& dim) {
  return dim.is_number() ? std::to_string(dim.number()) : dim.expression_->spelling;
}

Dim product(const Dims& dims, size_t first, size_t last) {
  Dim result = 1;
  for (size_t axis = first; axis < std::min(last, dims.size()); ++axis) result = result * dims[axis];
  return result;
}

bool all_numbers(const Dims& dims) {
  return std::ranges::all_of(dims, &Dim::is_number);
}

Shape to_shape(const Dims& numbers) {
  Shape shape;
  for (const Dim& dim : numbers) shape.push_back(dim.number());
  return shape;
}

Dims to_dims(const Shape& shape) {
  return {shape.begin(), shape.end()};
}

std::string to_string(const Dims& dims) {
  return text("[{}]", join(dims, ", ", [](const Dim& dim) { return dim.is_number() ? to_string(dim) : "?"; }));
}

}  // namespace ortolan
