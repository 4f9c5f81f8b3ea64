#pragma once

#include <complex>
#include <span>
#include <vector>

namespace ortolan {

/// The discrete Fourier transform of one length, in n log n steps for any length. T is float or double.
template <class T>
class Fourier {
 public:
  using Complex = std::complex<T>;

  explicit Fourier(int64_t length);

  /// How many elements `transform` needs room for.
  int64_t working_size() const { return 2 * size_; }

  /// The forward transform of the first `length` elements, in place.
  void transform(std::span<Complex> values) const;

 private:
  /// Stockham's method: one pass for each factor of `size_`, back and forth between the halves of `values`.
  void transform_by_factors(std::span<Complex> values) const;
  void split_in_two(const Complex* from, int64_t groups, Complex* to) const;
  void split_in_odd(const Complex* from, int64_t groups, int64_t factor, Complex* to) const;

  int64_t length_;
  int64_t size_;
  std::vector<int64_t> factors_;
  std::vector<Complex> roots_;

  // Bluestein's method makes a length with a large prime factor a convolution with a chirp.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace ortolan
