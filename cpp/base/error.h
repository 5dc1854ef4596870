// The errors that reach users, and helpers for wording them.
#pragma once

#include <bit>
#include <cstdint>
#include <new>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fastread {

// Where bad data lies. In a compressed file, `offset` counts uncompressed bytes.
struct Place {
  std::string path;
  std::optional<uint64_t> offset = {};
  std::optional<uint64_t> record = {};  // Within the file; with no offset, the file's own row.
  std::optional<std::string> key = {};
};

// All of the place but its key.
std::string describe(const Place& place);

// Bad data. The message is the place, then `problem`, which should end with the cure.
// The secrets of a URL are redacted, in the message and in place().
class DataError : public std::runtime_error {
 public:
  DataError(Place place, std::string_view problem);
  const Place& place() const { return place_; }

  // The same error, with more said before its message.
  DataError after(const std::string& preface) const { return {preface + what(), *this}; }

 private:
  DataError(const std::string& message, const DataError& other)
      : std::runtime_error(message), place_(other.place_) {}

  Place place_;
};

// Bad data, found by code that does not know where it came from. Whoever does know catches it
// and throws `at(place)`.
class Fault : public std::runtime_error {
 public:
  explicit Fault(const std::string& problem, std::optional<std::string> key = {})
      : std::runtime_error(problem), key_(std::move(key)) {}
  DataError at(Place place) const;
  const std::optional<std::string>& key() const { return key_; }

  // The same fault, of the feature with this key.
  Fault under(const std::string& key) const {
    Fault own = *this;
    own.key_ = key;
    return own;
  }

  // Marks a fault that is not just one row's, so that leaving the row out is no cure.
  Fault&& fatal() && {
    fatal_ = true;
    return std::move(*this);
  }
  bool is_fatal() const { return fatal_; }

 private:
  std::optional<std::string> key_;
  bool fatal_ = false;
};

// Says what could not be had, and what to do.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& problem) : text_(problem) {}
  const char* what() const noexcept override { return text_.what(); }

 private:
  std::runtime_error text_;  // Unlike a string, it can be copied with no memory to spare.
};

// The first few faults of a kind have a warning each, and then each doubling of their total.
inline constexpr uint64_t kWarningsInFull = 8;
constexpr bool deserves_warning(uint64_t total) {
  return total <= kWarningsInFull || std::has_single_bit(total);
}

// Valid UTF-8 with no control characters: any other byte is shown as \xNN.
std::string printable(std::string_view text);

std::string quote(std::string_view text);

// For any std::bad_alloc, most of which say nothing.
std::string memory_message(const std::bad_alloc& error);
inline constexpr std::string_view kMemoryCure = "use a smaller batch_size, window or threads";

// The text of an errno value.
std::string system_message(int code);

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

}  // namespace fastread
