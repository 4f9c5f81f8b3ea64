#include "base/convert.h"
#include "ops/lookup.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class TfIdfVectorizer final : public ImmediateOperator {
 public:
  explicit TfIdfVectorizer(const Attributes& attributes)
      : TfIdfVectorizer(attributes, attributes.any_of({"pool_int64s", "pool_strings"})) {}

  void infer_types(Inference& node) const override {
    if (!words_.accepts(node.type(0))) fail(ErrorKind::InvalidModel, "its pool is not of the input's type");
    node.set_type(DataType::Float32);
  }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    require(shape.size() == 1 || shape.size() == 2, "the input must be [words] or [texts, words]");
    shape.back() = width_;
    node.set_shape(std::move(shape));
  }

  std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const override {
    const Tensor words = words_.places_of(inputs.dense(0));
    Shape shape = words.shape();
    const int64_t length = std::exchange(shape.back(), width_);
    Tensor out = Tensor::zeros(DataType::Float32, shape);
    threads.for_ranges(shape.size() == 1 ? 1 : shape[0], 100.0 * static_cast<double>(length),
                       [&](int64_t first, int64_t last) {
                         for (int64_t row = first; row < last; ++row) {
                           count(words.values<int64_t>().subspan(row * length, length),
                                 out.mutable_values<float>().subspan(row * width_, width_));
                         }
                       });
    return {out};
  }

 private:
  enum class Mode { Count, Presence, WeightedCount };

  struct Gram {
    int64_t column = -1;  // None for the mere start of a longer one.
    float weight = 0;
  };

  TfIdfVectorizer(const Attributes& attributes, const Tensor& pool)
      : mode_(attributes.choice<Mode>("mode", {"TF", "IDF", "TFIDF"})),
        shortest_(attributes.count("min_gram_length")),
        longest_(attributes.count("max_gram_length")),
        most_skipped_(attributes.required<int64_t>("max_skip_count")),
        words_(pool),
        word_count_(pool.element_count() + 1) {
    const Ints words = integers_of(words_.places_of(pool));
    const auto columns = attributes.required<Ints>("ngram_indexes");
    Ints starts = attributes.required<Ints>("ngram_counts");
    starts.push_back(std::ssize(words));
    if (!std::ranges::is_sorted(starts) || starts[0] < 0 || columns.empty() || std::ranges::min(columns) < 0 ||
        std::ranges::max(columns) > INT32_MAX) {
      fail(ErrorKind::InvalidModel, "ngram_counts or ngram_indexes do not fit the pool");
    }
    Reals weights = attributes.reals("weights");
    if (mode_ == Mode::Count || weights.empty()) weights.assign(columns.size(), 1);
    if (weights.size() != columns.size()) fail(ErrorKind::InvalidModel, "it needs as many weights as ngram_indexes");
    width_ = std::ranges::max(columns) + 1;
    size_t gram = 0;
    for (int64_t size = 1; size < std::ssize(starts); ++size) {
      for (int64_t at = starts[size - 1]; at + size <= starts[size] && gram < columns.size(); at += size, ++gram)
        add_gram(std::span(words).subspan(at, size), {columns[gram], weights[gram]});
    }
  }

  void add_gram(std::span<const int64_t> words, Gram gram) {
    int64_t node = 0;
    for (const int64_t word : words) {
      node = children_.emplace(node * word_count_ + word, std::ssize(grams_)).first->second;
      if (node == std::ssize(grams_)) grams_.emplace_back();
    }
    grams_[node] = gram;
  }

  void count(std::span<const int64_t> words, std::span<float> out) const {
    for (int64_t gap = 1; gap - 1 <= most_skipped_ && gap <= std::ssize(words); ++gap) {
      for (int64_t start = 0; start < std::ssize(words); ++start) {
        int64_t node = 0;
        for (int64_t size = 1, at = start; size <= longest_ && at < std::ssize(words); ++size, at += gap) {
          const auto child = children_.find(node * word_count_ + words[at]);
          if (child == children_.end()) break;
          node = child->second;
          const auto [column, weight] = grams_[node];
          if (column < 0 || size < shortest_ || (size == 1 && gap > 1)) continue;
          out[column] = weight + (mode_ == Mode::Presence ? 0 : out[column]);
        }
      }
    }
  }

  Mode mode_;
  int64_t shortest_;
  int64_t longest_;
  int64_t most_skipped_;
  KeyIndex words_;
  int64_t word_count_;
  int64_t width_;

  // A tree of the n-grams: the child of each node for each word, and the n-gram that ends at a node.
  std::unordered_map<int64_t, int64_t> children_;
  std::vector<Gram> grams_{Gram()};
};

}  // namespace

void add_ngrams(Registry& registry) {
  registry.add<TfIdfVectorizer>("TfIdfVectorizer", 1);
}

}  // namespace ortolan
