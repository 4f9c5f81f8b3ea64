#include "kernels/fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

namespace ortolan {
namespace {

/// Without the library's costly care for infinities.
Fourier::Complex times(Fourier::Complex a, Fourier::Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// e^(-2 pi i step / steps), exact on the axes, so that what should be real comes out real.
Fourier::Complex root_of_unity(int64_t step, int64_t steps) {
  constexpr std::array<Fourier::Complex, 4> kQuarterTurns{{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  const double angle = -std::numbers::pi / 2 * static_cast<double>(4 * step % steps) / static_cast<double>(steps);
  return times(kQuarterTurns[4 * step / steps % 4], std::polar(1.0, angle));
}

}  // namespace

Fourier::Fourier(int64_t length) : length_(length), size_(length) {
  const bool is_power_of_two = std::has_single_bit(static_cast<uint64_t>(length));
  if (!is_power_of_two) size_ = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  for (int64_t k = 0; k < size_ / 2; ++k) roots_.push_back(root_of_unity(k, size_));
  if (is_power_of_two) return;

  chirp_spectrum_.resize(size_);
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
    chirp_.push_back(root_of_unity(square, 2 * length));
    chirp_spectrum_[k] = chirp_spectrum_[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<double>(size_);
  }
  transform_power_of_two(chirp_spectrum_);
}

void Fourier::transform(std::span<Complex> values) const {
  if (chirp_.empty()) return transform_power_of_two(values);
  for (int64_t k = 0; k < size_; ++k) values[k] = k < length_ ? times(values[k], chirp_[k]) : 0;
  transform_power_of_two(values);
  for (int64_t k = 0; k < size_; ++k) values[k] = std::conj(times(values[k], chirp_spectrum_[k]));
  transform_power_of_two(values);
  for (int64_t k = 0; k < length_; ++k) values[k] = times(std::conj(values[k]), chirp_[k]);
}

void Fourier::transform_power_of_two(std::span<Complex> values) const {
  for (int64_t k = 1, reversed = 0; k < size_; ++k) {
    int64_t bit = size_ / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (k < reversed) std::swap(values[k], values[reversed]);
  }
  for (int64_t half = 1; half < size_; half *= 2) {
    const int64_t root_step = size_ / (2 * half);
    for (int64_t start = 0; start < size_; start += 2 * half) {
      for (int64_t k = 0; k < half; ++k) {
        const Complex turned = times(values[start + half + k], roots_[k * root_step]);
        values[start + half + k] = values[start + k] - turned;
        values[start + k] += turned;
      }
    }
  }
}

}  // namespace ortolan
