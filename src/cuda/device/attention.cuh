// Attention with a running softmax, so that the scores stay in registers. A warp has `Slabs` times 16 rows of queries.
// `Depth` and `Width` are rounded up to 16, and Mask is void if there is none.
#pragma once

#include <fragments.cuh>
#include <places.cuh>

template <class T, bool Splits, class Mask, int Depth, int Width, int Slabs>
class Attention {
 public:
  explicit Attention(const Arguments<5, AttentionSettings>& arguments)
      : settings_(arguments.settings),
        cluster_{settings_.parts.value, blockIdx.x % settings_.parts},
        head_(arguments.data, arguments.outer, blockIdx.x / settings_.parts / settings_.row_tiles),
        first_row_(static_cast<int>(blockIdx.x / settings_.parts % settings_.row_tiles) * kRows) {
    for (auto& slab : largest_) slab[0] = slab[1] = -infinity();
  }

  void run() {
    const int begin = static_cast<int>(cluster_.rank) * settings_.keys_per_part;
    const int end = least(begin + settings_.keys_per_part, settings_.length);
    wait_for_earlier_kernels();
    start_loading<kRows, Depth>(shared_memory(), Settings::kQueries, first_row_, settings_.rows, settings_.depth);
    start_step(0, begin, end);
    wait_for_copies<0>();
    __syncthreads();
    for_each<Slabs, kDepthSlices>([&](int slab, int slice) {
      queries_[slab][slice] = load_rows(shared_memory() + top_of(slab) * kKeyLine + slice * kSliceBytes, kKeyLine);
    });
#pragma unroll 1
    for (int key = begin, stage = 0; key < end; key += kKeys, stage ^= 1) {
      if (key + kKeys < end) start_step(stage ^ 1, key + kKeys, end);
      if (first_row_ + top_of(0) < settings_.rows) add_step(stage, key, end);
      wait_for_copies<0>();
      __syncthreads();
    }
    share_results();
    cluster_.sync();
    write();
    cluster_.leave();
  }

 private:
  using Settings = AttentionSettings;
  using Operand = Fragment<T, Splits>;

  static constexpr int kRows = kBlockThreads / kWarp * Slabs * kSide;
  static constexpr int kKeys = keys_per_step(sizeof(T));
  static constexpr int kKeySquares = kKeys / kSide;
  static constexpr int kKeySlices = kStepBytes / kSliceBytes;
  static constexpr int kDepthSlices = Depth * sizeof(T) / kSliceBytes;
  static constexpr int kKeyLine = padded_line(Depth * sizeof(T));
  static constexpr int kValueLine = padded_line(Width * sizeof(T));
  static constexpr int kResultLine = line_of_sums(Width);  // Its padding holds the row's largest score, and its total.

  using Scores = Square[Slabs][kKeySquares];

  template <int Outer, int Inner, class Visit>
  static void for_each(Visit visit) {
#pragma unroll
    for (int index = 0; index < Outer * Inner; ++index) visit(index / Inner, index % Inner);
  }

  static int top_of(int slab) { return static_cast<int>(threadIdx.x / kWarp * Slabs + slab) * kSide; }
  static char* keys_in(int stage) {
    return shared_memory() + kRows * kKeyLine + stage * kKeys * (kKeyLine + kValueLine);
  }
  static char* values_in(int stage) { return keys_in(stage) + kKeys * kKeyLine; }

  /// What is subtracted from scores. If all are -infinity, the weights are then 0.
  static float base_of(float largest) { return largest == -infinity() ? 0 : largest; }

  /// The four threads that share a row are neighbours.
  template <class Combine>
  static float across_row(float value, Combine combine) {
    value = combine(value, __shfl_xor_sync(~0U, value, 1));
    return combine(value, __shfl_xor_sync(~0U, value, 2));
  }

  template <int Lines, int Length>
  void start_loading(char* to, int array, int first_line, int end_line, int length) const {
    constexpr int kChunks = Length / kPerChunk<T>;
    const Int stride = settings_.line_strides[array];
    const T* from = head_.template start<T>(array) + first_line * stride;
#pragma unroll
    for (int first = 0; first < Lines * kChunks; first += kBlockThreads) {
      const int line = static_cast<int>((first + threadIdx.x) / kChunks);
      const int element = static_cast<int>((first + threadIdx.x) % kChunks) * kPerChunk<T>;
      if (line < Lines) {
        start_copy(to + line * padded_line(Length * sizeof(T)) + element * sizeof(T), from + line * stride + element,
                   (first_line + line < end_line) & (element < length));
      }
    }
  }

  void start_step(int stage, int key, int end) const {
    start_loading<kKeys, Depth>(keys_in(stage), Settings::kKeys, key, end, settings_.depth);
    start_loading<kKeys, Width>(values_in(stage), Settings::kValues, key, end, settings_.width);
    end_copy_group();
  }

  void add_step(int stage, int key, int end) {
    Scores scores{};
#pragma unroll
    for (int slice = 0; slice < kDepthSlices; ++slice) {
      for_each<kKeySquares, 1>([&](int x, int) {
        const Operand keys = load_columns(keys_in(stage) + x * kSide * kKeyLine + slice * kSliceBytes, kKeyLine);
        for (int slab = 0; slab < Slabs; ++slab) multiply_add(scores[slab][x], Operand(queries_[slab][slice]), keys);
      });
    }
    scale_and_mask(scores, key, end);
    for_each<Slabs, 2>([&](int slab, int half) { turn_into_weights(scores[slab], slab, half); });
    add_values(scores, values_in(stage));
  }

  void scale_and_mask(Scores& scores, int key, int end) const {
    const auto for_each_score = [&](auto visit) {
      for_each<Slabs, kKeySquares>([&](int slab, int x) {
        for (int i = 0; i < 8; ++i)
          visit(scores[slab][x].sums[i], first_row_ + top_of(slab) + Square::row(i),
                key + x * kSide + Square::column(i));
      });
    };
    for_each_score([&](float& score, int row, int column) {
      score *= settings_.scale;
      if constexpr (!kIsSame<Mask, void>) {
        const Mask* line = head_.template start<Mask>(Settings::kMask) +
                           least(row, settings_.rows - 1) * settings_.line_strides[Settings::kMask];
        score += convert<float>(line[least(column, end - 1) * settings_.mask_step]);
      }
    });
    if (key + kKeys > end)
      for_each_score([&](float& score, int, int column) { score = column < end ? score : -infinity(); });
  }

  /// For one of the thread's two rows in a slab. What has been summed so far shrinks if the largest score grows.
  void turn_into_weights(Square (&scores)[kKeySquares], int slab, int half) {
    const auto own = [=](int i) { return i / 2 * 4 + half * 2 + i % 2; };
    float largest = largest_[slab][half];
    for_each<kKeySquares, 4>([&](int x, int i) { largest = fmaxf(largest, scores[x].sums[own(i)]); });
    largest = across_row(largest, [](float a, float b) { return fmaxf(a, b); });
    const float base = base_of(largest);
    const float shrinking = quick_exp(largest_[slab][half] - base);
    largest_[slab][half] = largest;
    totals_[slab][half] *= shrinking;
    for_each<Width / kSide, 4>([&](int x, int i) { results_[slab][x].sums[own(i)] *= shrinking; });
    for_each<kKeySquares, 4>([&](int x, int i) {
      float& score = scores[x].sums[own(i)];
      score = quick_exp(score - base);
      totals_[slab][half] += score;
    });
  }

  /// For float32 the keys of a slice come in another order, the even ones first, as a thread holds them.
  static Words weights_of(const Square (&weights)[kKeySquares], int slice) {
    Words rows;
    for (int i = 0; i < 4; ++i) {
      if constexpr (kIsNarrow<T>) {
        rows.words[i] =
            to_narrow_pair<kIsSame<T, BFloat16>>(weights[slice].sums[2 * i], weights[slice].sums[2 * i + 1]);
      } else {
        rows.words[i] = __float_as_uint(weights[slice / 2].sums[slice % 2 * 4 + i % 2 * 2 + i / 2]);
      }
    }
    return rows;
  }

  static Words values_of(const char* values, int slice, int x) {
    const char* corner = values + slice * (kKeys / kKeySlices) * kValueLine + x * kSide * sizeof(T);
    if constexpr (kIsNarrow<T>) return load_crossed_columns(corner, kValueLine);
    Words columns;
    for (int i = 0; i < 4; ++i)
      columns.words[i] =
          reinterpret_cast<const unsigned*>(corner + (lane() % 4 * 2 + i % 2) * kValueLine)[lane() / 4 + i / 2 * 8];
    return columns;
  }

  void add_values(const Scores& scores, const char* values) {
    Operand weights[Slabs][kKeySlices];
    for_each<Slabs, kKeySlices>([&](int slab, int slice) { weights[slab][slice] = weights_of(scores[slab], slice); });
#pragma unroll
    for (int x = 0; x < Width / kSide; ++x) {
      Square partial[Slabs]{};
      for_each<kKeySlices, 1>([&](int slice, int) {
        const Operand columns = values_of(values, slice, x);
        for (int slab = 0; slab < Slabs; ++slab)
          multiply_add(Splits ? partial[slab] : results_[slab][x], weights[slab][slice], columns);
      });
      if constexpr (Splits)
        for_each<Slabs, 8>([&](int slab, int i) { results_[slab][x].sums[i] += partial[slab].sums[i]; });
    }
  }

  void share_results() const {
    auto* shared = reinterpret_cast<float*>(shared_memory());
    __syncthreads();  // A part without keys has only just read its queries.
    for_each<Slabs, Width / kSide>([&](int slab, int x) {
      results_[slab][x].store(shared + top_of(slab) * kResultLine + x * kSide, kResultLine);
    });
    for_each<Slabs, 2>([&](int slab, int half) {
      const float total = across_row(totals_[slab][half], [](float a, float b) { return a + b; });
      float* padding = shared + (top_of(slab) + Square::row(2 * half)) * kResultLine + Width;
      if (lane() % 4 == 0) *reinterpret_cast<Pack<float, 2>*>(padding) = {{largest_[slab][half], total}};
    });
  }

  void write() const {
    constexpr int kPack = kPerChunk<T>;
    constexpr int kChunks = Width / kPack;
    const unsigned end = least(kRows, settings_.rows - first_row_) * kChunks;
#pragma unroll 1
    for (unsigned chunk = cluster_.rank * kBlockThreads + threadIdx.x; chunk < end;
         chunk += cluster_.size * kBlockThreads) {
      const int row = static_cast<int>(chunk / kChunks);
      const int column = static_cast<int>(chunk % kChunks) * kPack;
      T* out = head_.template start<T>(Settings::kOut) + (first_row_ + row) * settings_.line_strides[Settings::kOut];
      if (column < settings_.width)
        *reinterpret_cast<Pack<T, kPack>*>(out + column) = joined<kPack>(row, column).template as<T>();
    }
  }

  /// The parts' results, weighed as one softmax would have.
  template <int Count>
  Pack<float, Count> joined(int row, int column) const {
    const float* own = reinterpret_cast<float*>(shared_memory()) + row * kResultLine;
    Pack<float, Count> results{};
    float largest = -infinity();
    float total = 0;
#pragma unroll 2
    for (unsigned part = 0; part < cluster_.size; ++part) {
      const float* line = cluster_.size > 1 ? in_block(own, part) : own;
      const auto statistics = Pack<float, 2>::at(line + Width);
      const auto more = Pack<float, Count>::at(line + column);
      const float base = base_of(fmaxf(largest, statistics[0]));
      const float old_share = quick_exp(largest - base);
      const float new_share = quick_exp(statistics[0] - base);
      largest = fmaxf(largest, statistics[0]);
      total = total * old_share + statistics[1] * new_share;
      for (int i = 0; i < Count; ++i) results[i] = results[i] * old_share + more[i] * new_share;
    }
    const bool is_zeroed = settings_.zeroes_nan_rows && !(total > 0);
    for (float& result : results.elements) result = is_zeroed ? 0 : result * quick_reciprocal(total);
    return results;
  }

  const Settings& settings_;
  Cluster cluster_;
  Place<5, 1> head_;
  int first_row_;
  Words queries_[Slabs][kDepthSlices];
  Square results_[Slabs][Width / kSide]{};
  float largest_[Slabs][2];
  float totals_[Slabs][2]{};
};
