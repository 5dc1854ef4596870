// RapidJSON's reader, for code that is built only with FASTREAD_HAS_RAPIDJSON.
#pragma once

// RapidJSON 1.1 adds to a null pointer, and only compares the result, to see that its stack is
// empty. Clang's sanitizer would stop there.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include <string>

#include "base/text.h"

namespace fastread {

// What is wrong with a document, worded to stand in brackets within a message.
inline std::string json_problem(const rapidjson::ParseResult& result) {
  std::string problem = lower_case(rapidjson::GetParseError_En(result.Code()));
  if (problem.ends_with('.')) problem.pop_back();
  return problem;
}

}  // namespace fastread
