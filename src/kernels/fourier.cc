#include "kernels/fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

namespace ortolan {
namespace {

constexpr int64_t kLargestFactor = 31;

/// Without the library's costly care for infinities.
template <class T>
std::complex<T> times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// e^(-2 pi i step / steps), exact on the axes, so that what should be real comes out real.
std::complex<double> root_of_unity(int64_t step, int64_t steps) {
  constexpr std::array<std::complex<double>, 4> kQuarterTurns{{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  const double angle = -std::numbers::pi / 2 * static_cast<double>(4 * step % steps) / static_cast<double>(steps);
  return times(kQuarterTurns[4 * step / steps % 4], std::polar(1.0, angle));
}

/// Divides `rest` by each of them.
std::vector<int64_t> take_small_factors(int64_t& rest) {
  std::vector<int64_t> factors;
  for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
    for (; rest % factor == 0; rest /= factor) factors.push_back(factor);
  }
  return factors;
}

}  // namespace

template <class T>
Fourier<T>::Fourier(int64_t length) : length_(length), size_(length) {
  int64_t rest = length;
  factors_ = take_small_factors(rest);
  const bool needs_chirp = rest != 1;
  if (needs_chirp) {
    rest = size_ = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
    factors_ = take_small_factors(rest);
  }
  for (int64_t k = 0; k < size_; ++k) roots_.emplace_back(root_of_unity(k, size_));
  if (!needs_chirp) return;

  chirp_spectrum_.resize(working_size());
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
    chirp_.emplace_back(root_of_unity(square, 2 * length));
    chirp_spectrum_[k] = chirp_spectrum_[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<T>(size_);
  }
  transform_by_factors(chirp_spectrum_);
}

template <class T>
void Fourier<T>::transform(std::span<Complex> values) const {
  if (chirp_.empty()) return transform_by_factors(values);
  for (int64_t k = 0; k < size_; ++k) values[k] = k < length_ ? times(values[k], chirp_[k]) : 0;
  transform_by_factors(values);
  for (int64_t k = 0; k < size_; ++k) values[k] = std::conj(times(values[k], chirp_spectrum_[k]));
  transform_by_factors(values);
  for (int64_t k = 0; k < length_; ++k) values[k] = times(std::conj(values[k]), chirp_[k]);
}

template <class T>
void Fourier<T>::transform_by_factors(std::span<Complex> values) const {
  Complex* from = values.data();
  Complex* to = from + size_;
  int64_t groups = 1;
  for (const int64_t factor : factors_) {
    if (factor == 2) {
      split_in_two(from, groups, to);
    } else {
      split_in_odd(from, groups, factor, to);
    }
    std::swap(from, to);
    groups *= factor;
  }
  if (from != values.data()) std::copy_n(from, size_, values.data());
}

template <class T>
void Fourier<T>::split_in_two(const Complex* from, int64_t groups, Complex* to) const {
  const int64_t part = size_ / groups / 2;
  for (int64_t group = 0; group < groups; ++group, from += 2 * part, to += part) {
    for (int64_t k = 0; k < part; ++k) {
      to[k] = from[k] + from[k + part];
      to[k + size_ / 2] = times(from[k] - from[k + part], roots_[k * groups]);
    }
  }
}

/// Outputs j and factor - j differ only in the sign of their sine terms, which halves the work.
template <class T>
void Fourier<T>::split_in_odd(const Complex* from, int64_t groups, int64_t factor, Complex* to) const {
  const int64_t step = size_ / factor;
  const int64_t part = step / groups;
  for (int64_t group = 0; group < groups; ++group, from += factor * part, to += part) {
    for (int64_t k = 0; k < part; ++k) {
      for (int64_t j = 0; 2 * j < factor; ++j) {
        Complex cosines = from[k];
        Complex sines = 0;
        for (int64_t term = 1, turn = j; 2 * term < factor; ++term, turn += turn + j < factor ? j : j - factor) {
          const Complex near = from[k + term * part];
          const Complex far = from[k + (factor - term) * part];
          cosines += (near + far) * roots_[turn * step].real();
          sines += (near - far) * roots_[turn * step].imag();
        }
        const Complex turned(-sines.imag(), sines.real());
        to[k + j * step] = times(cosines + turned, roots_[j * k * groups]);
        if (j > 0) to[k + (factor - j) * step] = times(cosines - turned, roots_[(factor - j) * k * groups]);
      }
    }
  }
}

template class Fourier<float>;
template class Fourier<double>;

}  // namespace ortolan
