// Pooling over regions of interest, into a grid of bins of a fixed size.
#include <cmath>

#include "base/scalars.h"
#include "ops/blend.h"
#include "ops/cast.h"
#include "ops/operators.h"
#include "ops/window_attributes.h"

namespace ortolan {
namespace {

/// `Pooling` gives `pool(image, corners, out)`, which fills one region's bins, channels-last.
template <class Pooling>
class RegionPool final : public Operator {
 public:
  explicit RegionPool(const Attributes& attributes) : pooling_(attributes) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Floats::contains);
    node.require_same_type(0, 2);
    node.require_type(2, IndexTypes::contains);
    node.set_type(node.type(0));
  }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override {
    const Dims& x = node.shape(0);
    const Dims& regions = node.shape(1);
    const int64_t columns = node.has(2) ? 4 : 5;
    require(x.size() == 4 && product(x, 2) != 0, "the input must be [batch, channels, height, width], and have pixels");
    require(regions.size() == 2 && may_equal(regions[1], columns), "the regions must be [count, {}]", columns);
    require(!node.has(2) || (node.rank(2) == 1 && may_equal(node.shape(2)[0], regions[0])),
            "each region needs one batch index");
    node.set_shape({regions[0], x[1], pooling_.bins[0], pooling_.bins[1]});
  }

  void bind(Binder& binder) const override {
    const View& x = binder.input(0, channels_last(4, Layout::Packing::Innermost));
    const View& regions = binder.dense_input(1);
    const View& images =
        cast(binder, binder.node().has(2) ? binder.input(2) : binder.slice(regions, 1, 0, 1), DataType::Int64);
    const View& out = binder.output(0, channels_last(4, Layout::Packing::Dense));
    binder.add_step([this, &x, &regions, &images, &out](Threads threads) {
      const int64_t size = element_count(out.shape, 1);
      threads.for_ranges(out.shape[0], 8.0 * static_cast<double>(size), [&](int64_t first, int64_t last) {
        Floats::visit(x.type, [&]<class T>() {
          for (int64_t region = first; region < last; ++region) {
            const int64_t image = images.as<int64_t>()[region * images.strides[0]];
            require(image >= 0 && image < x.shape[0], "region {} is of image {}, which the batch lacks", region, image);
            const T* corners = regions.as<T>() + (region + 1) * regions.shape[1] - 4;
            pooling_.pool(x, x.as<T>() + image * x.strides[0], corners, out.as<T>() + region * size);
          }
        });
      });
    });
  }

 private:
  Pooling pooling_;
};

class Aligned {
 public:
  explicit Aligned(const Attributes& attributes)
      : bins{attributes.integer("output_height", 1), attributes.integer("output_width", 1)},
        scale_(attributes.real("spatial_scale", 1)),
        samples_(attributes.integer("sampling_ratio", 0)),
        takes_max_(attributes.choice<bool>("mode", {"avg", "max"})),
        is_shifted_(attributes.opset() >= 16 &&
                    !attributes.choice<bool>("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"})) {}

  template <class T>
  void pool(const View& x, const T* image, const T* corners, T* out) const {
    const int64_t channels = x.shape[1];
    const auto rows = taps_of_bins(corners[1], corners[3], bins[0], x.shape[2], x.strides[2]);
    const auto columns = taps_of_bins(corners[0], corners[2], bins[1], x.shape[3], x.strides[3]);
    Blend blend;
    for (const auto& row : rows) {
      for (const auto& column : columns) {
        blend.reset();
        blend.spread(row);
        blend.spread(column);
        std::fill_n(out, channels, takes_max_ && !blend.pixels().empty() ? -std::numeric_limits<T>::infinity() : 0);
        takes_max_ ? keep_largest(blend, image, channels, out) : blend.add_to(out, image, channels);
        out += channels;
      }
    }
  }

  Shape bins;

 private:
  /// The standard's maximum is over the weighted pixels, not over the interpolated points.
  template <class T>
  static void keep_largest(const Blend& blend, const T* image, int64_t channels, T* out) {
    for (const WeightedPixel& pixel : blend.pixels()) {
      for (int64_t i = 0; i < channels; ++i)
        out[i] = std::max(out[i], static_cast<T>(pixel.weight) * image[pixel.offset + i]);
    }
  }

  /// For each bin along an axis, the two pixels around each of its sample points.
  template <class T>
  std::vector<std::vector<WeightedPixel>> taps_of_bins(T from, T to, int64_t count, int64_t size,
                                                       int64_t stride) const {
    constexpr int64_t kMostSamples = 1 << 12;
    const T start = from * scale_ - (is_shifted_ ? T{0.5} : 0);
    const T extent = to * scale_ - (is_shifted_ ? T{0.5} : 0) - start;
    const T bin_size = (is_shifted_ ? extent : std::max<T>(extent, 1)) / static_cast<T>(count);
    const int64_t samples = samples_ > 0 ? samples_ : convert<int64_t>(std::ceil(bin_size));
    require(samples <= kMostSamples, "a bin would need {} samples along an axis, and the limit is {}", samples,
            kMostSamples);
    const double share = takes_max_ ? 1 : 1 / static_cast<double>(samples);

    std::vector<std::vector<WeightedPixel>> all(count);
    for (int64_t bin = 0; bin < count; ++bin) {
      for (int64_t sample = 0; sample < samples; ++sample) {
        const T position = start + static_cast<T>(bin) * bin_size +
                           (static_cast<T>(sample) + T{0.5}) * bin_size / static_cast<T>(samples);
        const bool is_near = position >= -1 && position <= static_cast<T>(size);
        const double inside = is_near ? std::clamp<double>(position, 0, static_cast<double>(size - 1)) : 0;
        const auto below = static_cast<int64_t>(inside);
        const double fraction = inside - static_cast<double>(below);
        add_tap(all[bin], {below * stride, is_near ? (1 - fraction) * share : 0});
        add_tap(all[bin], {std::min(below + 1, size - 1) * stride, fraction * share});
      }
    }
    return all;
  }

  /// In an average, neighbouring samples share their pixels.
  void add_tap(std::vector<WeightedPixel>& taps, WeightedPixel tap) const {
    for (WeightedPixel& earlier : std::span(taps).last(takes_max_ ? 0 : std::min<size_t>(taps.size(), 2))) {
      if (earlier.offset != tap.offset) continue;
      earlier.weight += tap.weight;
      return;
    }
    taps.push_back(tap);
  }

  float scale_;
  int64_t samples_;
  bool takes_max_;
  bool is_shifted_;
};

class Rounded {
 public:
  explicit Rounded(const Attributes& attributes)
      : bins(attributes.required<Ints>("pooled_shape")), scale_(attributes.real("spatial_scale", 1)) {
    if (bins.size() != 2) fail(ErrorKind::InvalidModel, "attribute 'pooled_shape' must be a height and a width");
  }

  template <class T>
  void pool(const View& x, const T* image, const T* corners, T* out) const {
    const int64_t channels = x.shape[1];
    for (int64_t bin = 0; bin < bins[0] * bins[1]; ++bin, out += channels) {
      const auto [top, bottom] = pixels_of_bin(corners[1], corners[3], bin / bins[1], bins[0], x.shape[2]);
      const auto [left, right] = pixels_of_bin(corners[0], corners[2], bin % bins[1], bins[1], x.shape[3]);
      std::fill_n(out, channels, top < bottom && left < right ? -std::numeric_limits<T>::infinity() : 0);
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) {
          std::transform(out, out + channels, image + row * x.strides[2] + column * x.strides[3], out, kMaximum);
        }
      }
    }
  }

  Shape bins;

 private:
  template <class T>
  std::pair<int64_t, int64_t> pixels_of_bin(T from, T to, int64_t bin, int64_t count, int64_t size) const {
    const T start = std::round(from * scale_);
    const T bin_size = std::max<T>(std::round(to * scale_) - start + 1, 1) / static_cast<T>(count);
    const auto pixel = [&](T offset) { return std::clamp<int64_t>(convert<int64_t>(start + offset), 0, size); };
    return {pixel(std::floor(static_cast<T>(bin) * bin_size)), pixel(std::ceil(static_cast<T>(bin + 1) * bin_size))};
  }

  float scale_;
};

}  // namespace

void add_region_pooling(Registry& registry) {
  registry.add<RegionPool<Aligned>>("RoiAlign", 3);
  registry.add<RegionPool<Rounded>>("MaxRoiPool", 2);
}

}  // namespace ortolan
