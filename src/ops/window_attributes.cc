#include "ops/window_attributes.h"

namespace ortolan {
namespace {

Ints sizes_from(const Attributes& attributes, std::string_view name, int64_t least) {
  Ints values = attributes.integers(name);
  if (std::ranges::any_of(values, [&](int64_t value) { return value < least; })) {
    fail(ErrorKind::InvalidModel, "attribute '{}' is {}, but each entry must be at least {}", name, Shape(values),
         least);
  }
  return values;
}

}  // namespace

WindowAttributes::WindowAttributes(const Attributes& attributes)
    : auto_pad_(attributes.choice<AutoPad>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})),
      rounds_up_(attributes.flag("ceil_mode") && auto_pad_ == AutoPad::NotSet),
      kernel_shape_(sizes_from(attributes, "kernel_shape", 1)),
      strides_(sizes_from(attributes, "strides", 1)),
      dilations_(sizes_from(attributes, "dilations", 1)),
      pads_(auto_pad_ == AutoPad::NotSet ? sizes_from(attributes, "pads", 0) : Ints()) {}

void WindowAttributes::check(const Dims& input, const Dims& kernel) const {
  const size_t rank = kernel.size();
  require(rank > 0, "the kernel has no spatial axes");
  require(input.size() == rank + 2, "a {}-D kernel needs an input of rank {}, [batch, channels, spatial axes], not {}",
          rank, rank + 2, input.size());
  const auto fits = [](const Ints& values, size_t count) { return values.empty() || values.size() == count; };
  require(fits(kernel_shape_, rank) && fits(strides_, rank) && fits(dilations_, rank) && fits(pads_, 2 * rank),
          "kernel_shape, strides and dilations need one entry, and pads two, for each of the {} spatial axes", rank);
  for (size_t index = 0; index < rank; ++index) {
    require(may_reach(kernel[index], 1), "the kernel {} is empty", kernel);
    require(kernel_shape_.empty() || may_equal(kernel_shape_[index], kernel[index]),
            "kernel_shape is {}, but the weights' is {}", Shape(kernel_shape_), kernel);
  }
  if (all_numbers(kernel)) checked_byte_count(DataType::Int64, to_shape(kernel));
}

WindowAxis WindowAttributes::axis(size_t index, const Dims& kernel) const {
  const auto entry = [](const Ints& values, size_t at, int64_t otherwise) {
    return at < values.size() ? values[at] : otherwise;
  };
  return {kernel[index], entry(strides_, index, 1), entry(dilations_, index, 1), entry(pads_, index, 0),
          entry(pads_, kernel.size() + index, 0)};
}

WindowAxis WindowAttributes::padded_axis(size_t index, const Dims& kernel, const Dims& input) const {
  WindowAxis padded = axis(index, kernel);
  if (!pads_to_same_size()) return padded;
  const Dim& size = input[index + 2];
  const Dim total = max((ceil_div(size, padded.stride) - 1) * padded.stride + padded.extent() - size, 0);
  padded.pad_before = auto_pad_ == AutoPad::SameUpper ? floor_div(total, 2) : ceil_div(total, 2);
  padded.pad_after = total - padded.pad_before;
  return padded;
}

Dim WindowAttributes::output_size(const WindowAxis& axis, const Dim& input) const {
  if (pads_to_same_size()) return ceil_div(input, axis.stride);
  const Dim padded = input + axis.pad_before + axis.pad_after;
  const Dim slack = padded - axis.extent();
  const Dim size = (rounds_up_ ? ceil_div(slack, axis.stride) : floor_div(slack, axis.stride)) + 1;
  require(may_reach(size, 1), "the window spans {}, which is more than the padded input's size {}", axis.extent(),
          padded);
  // Rounding up must not add a window that starts beyond the input.
  return rounds_up_ ? max(size - 1, min(size, ceil_div(input + axis.pad_before, axis.stride))) : size;
}

Dims WindowAttributes::output_shape(const Dims& input, const Dims& kernel, const Dim& channels) const {
  Dims shape{input[0], channels};
  for (size_t index = 0; index < kernel.size(); ++index)
    shape.push_back(output_size(axis(index, kernel), input[index + 2]));
  return shape;
}

Window WindowAttributes::window(const Dims& input, const Dims& kernel) const {
  Window window;
  for (size_t index = 0; index < kernel.size(); ++index) {
    const WindowAxis padded = padded_axis(index, kernel, input);
    window.kernel.push_back(padded.kernel.number());
    window.strides.push_back(padded.stride);
    window.dilations.push_back(padded.dilation);
    window.pads.push_back(padded.pad_before.number());
    window.output.push_back(output_size(padded, input[index + 2]).number());
  }
  return window;
}

}  // namespace ortolan
