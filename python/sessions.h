#pragma once

#include <nanobind/nanobind.h>

namespace ortolan::python {

/// Defines Environment, Settings, RunOptions and Session.
void define_sessions(nanobind::module_& module);

}  // namespace ortolan::python
