#include <unordered_set>

#include "base/unicode.h"
#include "ops/elementwise.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class OnStrings : public ImmediateOperator {
 public:
  void infer_types(Inference& node) const override {
    node.require_type(0, Strings::contains);
    node.set_type(DataType::String);
    node.set_type(DataType::Int64, 1);
  }
};

using Pieces = std::vector<std::string_view>;

/// A row for each list, padded to the longest, under the leading axes `shape`.
Tensor table_of_pieces(Shape shape, const std::vector<Pieces>& lists, const std::string& padding) {
  size_t longest = 0;
  for (const Pieces& pieces : lists) longest = std::max(longest, pieces.size());
  shape.push_back(static_cast<int64_t>(longest));
  Tensor table = Tensor::uninitialized(DataType::String, shape);
  auto cell = table.mutable_values<std::string>().begin();
  for (const Pieces& pieces : lists) {
    cell = std::ranges::copy(pieces, cell).out;
    cell = std::fill_n(cell, longest - pieces.size(), padding);
  }
  return table;
}

Dims with_pieces_axis(Dims shape) {
  shape.push_back(Dim::unknown());
  return shape;
}

class RegexFullMatch final : public ImmediateOperator {
 public:
  explicit RegexFullMatch(const Attributes& attributes)
      : pattern_(attributes.find<std::string>("pattern").value_or("")) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Strings::contains);
    node.set_type(DataType::Bool);
  }

  void infer_shapes(Inference& node) const override { node.set_shape(node.shape(0)); }

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    const Tensor x = inputs.dense(0);
    Tensor matches = Tensor::uninitialized(DataType::Bool, x.shape());
    std::ranges::transform(x.values<std::string>(), matches.mutable_values<bool>().begin(),
                           [&](const std::string& text) { return pattern_.matches_all_of(text); });
    return {matches};
  }

 private:
  Regex pattern_;
};

class StringSplit final : public OnStrings {
 public:
  explicit StringSplit(const Attributes& attributes)
      : delimiter_(attributes.find<std::string>("delimiter").value_or("")),
        most_splits_(attributes.wide_integer("maxsplit", -1)) {}

  void infer_shapes(Inference& node) const override {
    node.set_shape(with_pieces_axis(node.shape(0)));
    node.set_shape(node.shape(0), 1);
  }

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    const Tensor x = inputs.dense(0);
    std::vector<Pieces> lists;
    Ints counts;
    for (const std::string& text : x.values<std::string>())
      counts.push_back(std::ssize(lists.emplace_back(split(text))));
    return {table_of_pieces(x.shape(), lists, ""), Tensor(x.shape(), counts)};
  }

 private:
  /// As Python's str.split does.
  Pieces split(std::string_view rest) const {
    constexpr std::string_view kSpaces = " \t\n\v\f\r";
    for (Pieces pieces;;) {
      if (delimiter_.empty()) {
        rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
        if (rest.empty()) return pieces;
      }
      const size_t end = std::ssize(pieces) == most_splits_ ? std::string_view::npos
                         : delimiter_.empty()               ? rest.find_first_of(kSpaces)
                                                            : rest.find(delimiter_);
      pieces.push_back(rest.substr(0, end));
      if (end == std::string_view::npos) return pieces;
      rest.remove_prefix(end + delimiter_.size());
    }
  }

  std::string delimiter_;
  int64_t most_splits_;
};

class StringNormalizer final : public OnStrings {
 public:
  explicit StringNormalizer(const Attributes& attributes)
      : change_(attributes.choice<Change>("case_change_action", {"NONE", "LOWER", "UPPER"})),
        minds_case_(attributes.flag("is_case_sensitive")) {
    for (const std::string& word : attributes.texts("stopwords"))
      stop_words_.insert(minds_case_ ? word : to_lower(word));
  }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    require(shape.size() == 1 || (shape.size() == 2 && may_equal(shape[0], 1)),
            "the input must be [count] or [1, count]");
    shape.back() = Dim::unknown();
    node.set_shape(std::move(shape));
  }

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    const Tensor x = inputs.dense(0);
    Texts kept;
    for (const std::string& text : x.values<std::string>()) {
      if (!stop_words_.empty() && stop_words_.contains(minds_case_ ? text : to_lower(text))) continue;
      kept.push_back(change_ == Change::None ? text : change_ == Change::Lower ? to_lower(text) : to_upper(text));
    }
    if (kept.empty()) kept.emplace_back();
    Shape shape = x.shape();
    shape.back() = std::ssize(kept);
    return {Tensor(shape, kept)};
  }

 private:
  enum class Change { None, Lower, Upper };

  Change change_;
  bool minds_case_;
  std::unordered_set<std::string> stop_words_;
};

class Tokenizer final : public OnStrings {
 public:
  explicit Tokenizer(const Attributes& attributes)
      : marks_ends_(attributes.flag("mark")),
        fewest_characters_(attributes.count("mincharnum")),
        padding_(attributes.required<std::string>("pad_value")) {
    const Texts separators = attributes.texts("separators");
    if (separators.empty()) token_.emplace(attributes.required<std::string>("tokenexp"));
    if (separators == Texts{""} || attributes.find<std::string>("tokenexp") == ".") token_.emplace("(?s).");
    for (const std::string& separator : separators) separators_.emplace_back(separator);
  }

  void infer_shapes(Inference& node) const override { node.set_shape(with_pieces_axis(node.shape(0))); }

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    const Tensor x = inputs.dense(0);
    std::vector<Pieces> lists;
    for (const std::string& text : x.values<std::string>()) {
      require_utf8(text);
      lists.push_back(token_ ? find_tokens(text) : split(text));
    }
    if (marks_ends_ && !std::ranges::all_of(lists, &Pieces::empty)) {
      for (Pieces& pieces : lists) {
        pieces.insert(pieces.begin(), "\x02");
        pieces.emplace_back("\x03");
      }
    }
    return {table_of_pieces(x.shape(), lists, padding_)};
  }

 private:
  bool is_long_enough(std::string_view token) const {
    return std::ssize(token) >= fewest_characters_ &&
           (fewest_characters_ == 1 || require_utf8(token) >= fewest_characters_);
  }

  Pieces find_tokens(std::string_view text) const {
    Pieces tokens;
    for (size_t start = 0; start < text.size();) {
      const std::optional<std::string_view> match = token_->find(text, start);
      if (!match) break;
      start = match->begin() - text.begin();
      if (is_long_enough(*match)) tokens.push_back(*match);
      start += is_long_enough(*match) ? match->size() : start < text.size() ? character_size(text[start]) : 0;
    }
    return tokens;
  }

  Pieces split(std::string_view text) const {
    Pieces tokens{text};
    for (const Regex& separator : separators_) {
      for (const std::string_view piece : std::exchange(tokens, {})) {
        size_t token_start = 0;
        for (size_t start = 0; start < piece.size();) {
          const std::optional<std::string_view> match = separator.find(piece, start);
          if (!match || match->begin() == piece.end()) break;
          start = match->begin() - piece.begin();
          tokens.push_back(piece.substr(token_start, start - token_start));
          token_start = start + match->size();
          start += match->empty() ? character_size(piece[start]) : match->size();
        }
        tokens.push_back(piece.substr(token_start));
      }
      std::erase_if(tokens, [&](std::string_view token) { return !is_long_enough(token); });
    }
    return tokens;
  }

  bool marks_ends_;
  int64_t fewest_characters_;
  std::string padding_;
  std::optional<Regex> token_;
  std::vector<Regex> separators_;
};

}  // namespace

void add_strings(Registry& registry) {
  add_pointwise(registry, "StringConcat", binary<Strings>(std::plus()));
  registry.add<RegexFullMatch>("RegexFullMatch", 1);
  registry.add<StringSplit>("StringSplit", 1, {1, 2});
  registry.add<StringNormalizer>("StringNormalizer", 1);
  registry.add<Tokenizer>("com.microsoft.Tokenizer", 1);
}

}  // namespace ortolan
