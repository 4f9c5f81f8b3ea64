// Ortolan's C++ interface. docs/cpp.md is its guide.
#pragma once

#include <ortolan/data_type.h>
#include <ortolan/error.h>
#include <ortolan/model.h>
#include <ortolan/tensor.h>
