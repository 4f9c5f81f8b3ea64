#include "kernels/bands.h"

#include <cstring>
#include <mutex>

namespace ortolan {
namespace {

int64_t length_of(Interval interval) {
  return interval.last - interval.first;
}

/// Hands out bands so that each thread's follow one another, since a jump means computing some rows again.
class BandQueue {
 public:
  BandQueue(int64_t bands, int threads) {
    for (int thread = 0; thread < threads; ++thread) waiting_.push_back(share(thread, threads, bands));
  }

  std::optional<int64_t> next_for(int64_t thread) {
    const std::scoped_lock lock(mutex_);
    Interval& own = waiting_[thread];
    if (length_of(own) == 0) {
      Interval& longest = *std::ranges::max_element(waiting_, {}, length_of);
      own = {longest.last - length_of(longest) / 2, longest.last};
      longest.last = own.first;
    }
    return length_of(own) > 0 ? std::optional(own.first++) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  SmallVector<Interval> waiting_;
};

}  // namespace

Block WindowLayer::pixels_of_output() const {
  const int64_t stride =
      row_stride(output->shape, output->strides, order_with_innermost(output->rank(), 1)).value_or(0);
  return {output->as<float>(), stride, output->shape[0] * element_count(window.output), output->shape[1]};
}

/// One thread's rows of the images between the layers.
class BandChain::Worker {
 public:
  Worker(const BandChain& chain, float* memory) : chain_(chain) {
    for (size_t layer = 0; layer < chain.most_rows_.size(); ++layer) {
      buffers_.push_back({memory, {}});
      memory += round_up(chain.most_rows_[layer] * chain.row_floats(layer), kLineFloats);
    }
  }

  void compute_band(int64_t image, Interval rows) {
    if (std::exchange(image_, image) != image) {
      for (Buffer& buffer : buffers_) buffer.rows = {};
    }
    const size_t last = buffers_.size();
    const Block whole = chain_.layers_[last].pixels_of_output();
    compute(last, rows, whole.data + first_pixel(last, rows) * whole.row_stride, whole.row_stride);
  }

 private:
  struct Buffer {
    float* data;
    Interval rows;
  };

  int64_t first_pixel(size_t layer, Interval rows) const {
    return (image_ * chain_.height(layer) + rows.first) * chain_.layers_[layer].window.output[1];
  }

  void compute(size_t index, Interval rows, float* out, int64_t pixel_stride) {
    const WindowLayer& layer = chain_.layers_[index];
    const Interval read = chain_.rows_read(index, rows);
    View band = *layer.input;
    band.shape[0] = 1;
    band.shape[2] = length_of(read);
    float* data = nullptr;
    if (index == 0) {
      data = band.as<float>() + image_ * band.strides[0] + read.first * band.strides[2];
    } else {
      data = provide(index - 1, read);
      band.strides = {0, 1, chain_.row_floats(index - 1), chain_.pixel_stride(index - 1)};
    }
    band.data = reinterpret_cast<std::byte*>(data);

    Window window = layer.window;
    window.pads[0] += read.first - rows.first * window.strides[0];
    window.output[0] = length_of(rows);
    layer.compute(Threads(1), band, window, {out, pixel_stride, element_count(window.output), layer.output->shape[1]},
                  first_pixel(index, rows));
  }

  /// Where these rows of a layer's output are, once those that were missing are computed.
  float* provide(size_t layer, Interval rows) {
    Buffer& buffer = buffers_[layer];
    const int64_t row_floats = chain_.row_floats(layer);
    const auto address = [&](int64_t row) { return buffer.data + (row - buffer.rows.first) * row_floats; };
    const Interval wanted = chain_.in_whole_units(layer, rows);
    if (rows.first < buffer.rows.first || rows.first >= buffer.rows.last) buffer.rows = {wanted.first, wanted.first};
    if (wanted.last - buffer.rows.first > chain_.most_rows_[layer]) {
      std::memmove(buffer.data, address(rows.first), (buffer.rows.last - rows.first) * row_floats * sizeof(float));
      buffer.rows.first = rows.first;
    }
    if (wanted.last > buffer.rows.last) {
      compute(layer, {buffer.rows.last, wanted.last}, address(buffer.rows.last), chain_.pixel_stride(layer));
      buffer.rows.last = wanted.last;
    }
    return address(rows.first);
  }

  const BandChain& chain_;
  SmallVector<Buffer> buffers_;
  int64_t image_ = 0;
};

BandChain::BandChain(std::vector<WindowLayer> layers, int threads)
    : layers_(std::move(layers)), threads_(threads), most_rows_(layers_.size() - 1) {
  // Each layer needs enough pixels at a time to repay reading its weights.
  constexpr int64_t kFewestPixels = 150;
  const size_t last = layers_.size() - 1;
  band_rows_ = 1;
  for (size_t layer = 0; layer <= last; ++layer) {
    const int64_t rows = std::max(layers_[layer].row_unit,
                                  ceil_div(kFewestPixels * layers_[layer].row_unit, layers_[layer].window.output[1]));
    band_rows_ = std::max(band_rows_, ceil_div(rows * height(last), height(layer)));
  }
  band_rows_ = round_up(band_rows_, layers_[last].row_unit);

  int64_t rows = band_rows_;
  for (size_t layer = last; layer-- > 0;) {
    const Window& reader = layers_[layer + 1].window;
    rows = reader.reach(0, rows);
    most_rows_[layer] = rows = std::min(rows + 2 * (layers_[layer].row_unit - 1), height(layer));
    floats_per_thread_ += round_up(rows * row_floats(layer), kLineFloats);
  }
}

int64_t BandChain::pixel_stride(size_t layer) const {
  const int64_t channels = layers_[layer].output->shape[1];
  return channels > kLineFloats ? round_up(channels, kernels().lanes) : channels;
}

Interval BandChain::rows_read(size_t layer, Interval rows) const {
  const Window& window = layers_[layer].window;
  const int64_t first = rows.first * window.strides[0] - window.pads[0];
  const int64_t last = window.reach(0, rows.last) - window.pads[0];
  const int64_t available = layers_[layer].input->shape[2];
  return {std::clamp<int64_t>(first, 0, available), std::clamp<int64_t>(last, 0, available)};
}

Interval BandChain::in_whole_units(size_t layer, Interval rows) const {
  const int64_t unit = layers_[layer].row_unit;
  return {rows.first / unit * unit, std::min(round_up(rows.last, unit), height(layer))};
}

bool BandChain::pays() const {
  const size_t last = layers_.size() - 1;
  for (size_t layer = 0; layer <= last; ++layer) {
    const bool reads_only_padding = length_of(rows_read(layer, {0, 1})) <= 0 ||
                                    length_of(rows_read(layer, {height(layer) - 1, height(layer)})) <= 0;
    constexpr int64_t kCachedBytes = 300 << 10;  // A thread keeps that much in L2 without bands.
    const int64_t bytes = element_count(layers_[layer].output->shape) * int64_t{sizeof(float)};
    if (reads_only_padding || (layer < last && bytes < kCachedBytes * threads_)) return false;
  }
  const int64_t images = layers_[0].input->shape[0];
  constexpr int64_t kFewestBandsPerThread = 4;
  if (images * ceil_div(height(last), band_rows_) < kFewestBandsPerThread * threads_) return false;

  // Where one thread's bands end and another's begin, both compute some rows.
  const int64_t border = height(last) / 2 / band_rows_ * band_rows_;
  Interval above{0, border};
  Interval below{border, height(last)};
  double cycles = layers_[last].cycles;
  double repeated_cycles = 0;
  for (size_t layer = last; layer-- > 0;) {
    above = in_whole_units(layer, rows_read(layer + 1, above));
    below = in_whole_units(layer, rows_read(layer + 1, below));
    cycles += layers_[layer].cycles;
    repeated_cycles += layers_[layer].cycles * static_cast<double>(above.last - below.first) /
                       static_cast<double>(images * height(layer));
  }
  constexpr double kMostRepeatedShare = 0.025;
  return repeated_cycles * std::max(threads_ - 1, 1) <= cycles * kMostRepeatedShare;
}

void BandChain::run(Threads threads, float* working_memory) const {
  const int64_t rows = height(layers_.size() - 1);
  const int64_t bands_per_image = ceil_div(rows, band_rows_);
  const int workers = std::min(threads.size(), threads_);
  BandQueue queue(layers_[0].input->shape[0] * bands_per_image, workers);
  threads.for_each(workers, [&](int64_t thread) {
    Worker worker(*this, working_memory + thread * floats_per_thread_);
    while (const std::optional<int64_t> band = queue.next_for(thread)) {
      const int64_t first = *band % bands_per_image * band_rows_;
      worker.compute_band(*band / bands_per_image, {first, std::min(first + band_rows_, rows)});
    }
  });
}

}  // namespace ortolan
