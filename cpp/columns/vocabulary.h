// The words of a Category, in a hash table that gives each word's position.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace fastread {

// Words are stored one after another, each after its length as a varint. Plans and pickles hold
// that encoding. Both functions throw std::invalid_argument past the limits of a vocabulary.
void append_word(std::string& encoded, std::string_view word);
// Encodes a text file with a word on each line. Also throws for a line that is probably not one
// word, with a message that starts "line N".
std::string encode_lines(std::string_view text);

// All columns of a process that use the same words own one of these together. It is immutable, so
// any thread may use it.
class Vocabulary {
 public:
  static constexpr size_t kMostWords = 100'000'000;
  static constexpr size_t kMostBytes = (size_t{1} << 31) - 1;

  // The positions of a word that comes twice.
  struct Repeat {
    size_t first;
    size_t second;
    std::string word;
  };

  // Returns the live vocabulary of this name, or null. A name is a digest of the encoded words.
  static std::shared_ptr<Vocabulary> named(std::string_view name);
  // Like named(), but makes the vocabulary if there is none. Throws std::invalid_argument for a
  // damaged encoding.
  static std::shared_ptr<Vocabulary> shared(std::string_view name, std::string_view encoded);

  explicit Vocabulary(std::string_view encoded);

  size_t size() const { return size_; }
  std::string_view encoded() const { return encoded_; }
  const std::optional<Repeat>& first_repeat() const { return first_repeat_; }

  std::optional<size_t> find(std::string_view word) const;

 private:
  struct Slot {
    uint64_t offset : 31;  // Of the word's length, in `encoded_`.
    uint64_t number : 27;  // The word's position plus 1, or 0 in an empty slot.
    uint64_t tag : 6;      // Bits of the hash, which spare most comparisons with other words.
  };

  // Returns the slot that holds the word, or else the empty one where the word belongs.
  size_t slot_for(std::string_view word, uint64_t hash) const;

  std::string encoded_;
  size_t size_ = 0;
  std::vector<Slot> slots_;
  std::optional<Repeat> first_repeat_;
};

}  // namespace fastread
