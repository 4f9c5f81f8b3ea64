#pragma once

#include <ortolan/tensor.h>

#include "ort/memory_info.h"

/// A tensor, a sequence, a map, or an empty optional. Copies share their elements.
struct OrtValue {
  static OrtValue from_engine(ortolan::Tensor tensor);

  /// Uninitialised.
  static OrtValue allocate(OrtAllocator& allocator, ortolan::DataType type, const ortolan::Shape& shape);

  /// The same memory, unless the elements are narrower than a byte.
  ortolan::Tensor for_engine() const;

  /// What a run is to write into, if it can.
  ortolan::Tensor as_destination() const;

  /// Takes what a run gave for as_destination().
  void receive(ortolan::Tensor result);

  /// These throw unless it is a plain tensor.
  const ortolan::Tensor& tensor() const;
  size_t byte_count() const;

  /// A copy of a plain tensor.
  OrtValue copy_with(OrtAllocator& allocator) const;

  /// Here elements of 4 and 2 bits are packed, as programs have them, so the memory is shorter than the shape says.
  ortolan::Tensor stored;
  const OrtMemoryInfo* memory = &ortolan::ort::cpu_memory();
};
