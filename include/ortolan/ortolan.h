// Ortolan's C++ interface. docs/cpp.md is its guide.
#pragma once

#include <ortolan/custom_operator.h>
#include <ortolan/data_type.h>
#include <ortolan/device.h>
#include <ortolan/error.h>
#include <ortolan/inspection.h>
#include <ortolan/model.h>
#include <ortolan/options.h>
#include <ortolan/port.h>
#include <ortolan/tensor.h>
