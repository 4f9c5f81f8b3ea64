#pragma once

#include <complex>
#include <span>
#include <vector>

namespace ortolan {

/// The discrete Fourier transform of one length, in n log n steps for any length.
class Fourier {
 public:
  using Complex = std::complex<double>;

  explicit Fourier(int64_t length);

  /// How many elements `transform` needs room for: the length, or a power of two beyond twice that.
  int64_t working_size() const { return size_; }

  /// The forward transform of the first `length` elements, in place.
  void transform(std::span<Complex> values) const;

 private:
  void transform_power_of_two(std::span<Complex> values) const;

  int64_t length_;
  int64_t size_;
  std::vector<Complex> roots_;

  // Bluestein's method makes any other length a convolution with a chirp.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace ortolan
