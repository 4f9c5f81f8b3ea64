#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

namespace ortolan {

/// A vector that keeps its first few elements in place, so that handling a shape does not touch the heap.
template <class T, size_t InlineCapacity = 6>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() = default;
  SmallVector(std::initializer_list<T> values) : SmallVector(values.begin(), values.end()) {}
  SmallVector(const std::vector<T>& values) : SmallVector(values.begin(), values.end()) {}
  explicit SmallVector(size_t count, const T& value = T()) { resize(count, value); }

  template <std::input_iterator Iterator>
  SmallVector(Iterator first, const Iterator& last) {
    for (; first != last; ++first) push_back(T(*first));
  }

  size_t size() const { return spilled_.empty() ? inline_size_ : spilled_.size(); }
  bool empty() const { return size() == 0; }

  T* data() { return spilled_.empty() ? inline_.data() : spilled_.data(); }
  const T* data() const { return spilled_.empty() ? inline_.data() : spilled_.data(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }

  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }
  T& back() { return end()[-1]; }
  const T& back() const { return end()[-1]; }

  void push_back(T value) {
    if (spilled_.empty() && inline_size_ < InlineCapacity) {
      inline_[inline_size_++] = std::move(value);
    } else {
      spill(std::move(value));
    }
  }

  void pop_back() {
    if (spilled_.empty()) {
      --inline_size_;
    } else {
      spilled_.pop_back();
    }
  }

  void resize(size_t count, const T& value = T()) {
    while (size() > count) pop_back();
    while (size() < count) push_back(value);
  }

  void insert(size_t index, T value) {
    push_back(std::move(value));
    std::rotate(begin() + index, end() - 1, end());
  }

  void erase(size_t index) {
    std::move(begin() + index + 1, end(), begin() + index);
    pop_back();
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  void spill(T value) {
    if (spilled_.empty()) spilled_.assign(inline_.begin(), inline_.end());
    inline_size_ = 0;
    spilled_.push_back(std::move(value));
  }

  std::array<T, InlineCapacity> inline_{};
  size_t inline_size_ = 0;
  std::vector<T> spilled_;
};

}  // namespace ortolan
