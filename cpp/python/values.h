// Turning the engine's results into Python objects. All of this needs the GIL.
#pragma once

#include <pybind11/pybind11.h>

#include "loader/batch.h"
#include "source/survey.h"

namespace fastread {

// A NumPy array for each tensor, or a list of arrays for a list. Arrays of numbers take over their
// buffers, with no copy.
pybind11::list to_python(Outputs outputs);

// A survey as the tuple (records, features, lists). The last two are dicts, for an Example's
// features and feature lists, from each key to (kind, fewest values, most values, records seen).
pybind11::tuple to_python(const Survey& survey);

// The error as a fastread.DataError.
pybind11::object to_python(const DataError& error);

}  // namespace fastread
