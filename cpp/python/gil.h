// Waiting for the engine without the GIL.
#pragma once

#include <cxxabi.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <exception>

#include "base/clock.h"
#include "base/parallel.h"

namespace fastread {

// While the interpreter exits, it ends any other thread that asks for the GIL by unwinding its
// stack, which would run destructors of Python objects without it. Such a thread sleeps instead.
inline void retake_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (abi::__forced_unwind&) {
    while (true) pause();
  }
}

// Calls `work(poll)` with the GIL released. `poll` runs Python's signal handlers, so Ctrl-C works.
template <typename Work>
void without_gil(const Work& work) {
  PyThreadState* state = PyEval_SaveThread();
  Deadline next_check = Clock::now() + kPollInterval / 2;
  struct Interrupted : std::exception {};
  const Poll poll = [&] {
    if (Clock::now() < next_check) return;
    retake_gil(state);
    const bool interrupted = PyErr_CheckSignals() != 0;
    state = PyEval_SaveThread();
    next_check = Clock::now() + kPollInterval / 2;
    if (interrupted) throw Interrupted();
  };
  std::exception_ptr error;
  try {
    work(poll);
  } catch (...) {
    error = std::current_exception();
  }
  retake_gil(state);
  if (PyErr_Occurred() != nullptr) throw pybind11::error_already_set();
  if (error) std::rethrow_exception(error);
}

}  // namespace fastread
