#include "columns/vocabulary.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/fork.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "base/varint.h"
#include "plan/plan.h"

namespace fastread {
namespace {

constexpr uint64_t kTagMask = 63;

using VocabulariesByName = std::map<std::string, std::weak_ptr<Vocabulary>, std::less<>>;

// Guarded by global_mutex(), and never destroyed: other threads may still look here at exit.
VocabulariesByName& live_vocabularies() {
  static auto* const table = new VocabulariesByName();
  return *table;
}

// Takes the first word off `encoded`.
std::string_view take_word(std::string_view& encoded) {
  const Bytes bytes = as_bytes(encoded);
  uint64_t length = 0;
  const uint8_t* word = read_varint(bytes.data(), bytes.data() + bytes.size(), length);
  if (word == nullptr) throw_bad_plan("words");
  const auto start = static_cast<size_t>(word - bytes.data());
  if (length > encoded.size() - start) throw_bad_plan("words");
  encoded.remove_prefix(start + length);
  return as_text({word, length});
}

uint64_t hash_of_word(std::string_view word) { return std::hash<std::string_view>()(word); }

// What is wrong with a line of a vocabulary file, worded to follow "line N". Empty if nothing is.
std::string_view line_problem(std::string_view line) {
  if (line.empty()) return "is blank, and would shift the ids of later words; remove the line";
  for (const char c : line) {
    if (c == '\0') return "has a NUL byte; save the file as uncompressed UTF-8 text";
    if (c == '\r') return "has a carriage return within it; end the lines with LF or CRLF";
    if (c == '\t') return "has a tab; keep only the column of words, or give the words as a list";
  }
  if (line.starts_with(' ') || line.ends_with(' '))
    return "starts or ends with a space; remove the space, or give the words as a list";
  if (line.starts_with(kByteOrderMark))
    return "starts with a byte-order mark, as joined files do; remove the mark";
  return {};
}

}  // namespace

void append_word(std::string& encoded, std::string_view word) {
  size_t length = word.size();
  for (; length >= 0x80; length >>= 7) encoded += static_cast<char>(length | 0x80);
  encoded += static_cast<char>(length);
  if (encoded.size() + word.size() > Vocabulary::kMostBytes)
    throw std::invalid_argument("has 2 GiB of words or more; use Category(buckets=...)");
  encoded += word;
}

std::string encode_lines(std::string_view text) {
  text = without_byte_order_mark(text);
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  std::string encoded;
  encoded.reserve(text.size() + 1);
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (const std::string_view problem = line_problem(line); !problem.empty())
      throw std::invalid_argument(concat("line ", number, ' ', problem));
    append_word(encoded, line);
  }
  return encoded;
}

std::shared_ptr<Vocabulary> Vocabulary::named(std::string_view name) {
  const std::scoped_lock lock(global_mutex());
  const auto found = live_vocabularies().find(name);
  return found != live_vocabularies().end() ? found->second.lock() : nullptr;
}

std::shared_ptr<Vocabulary> Vocabulary::shared(std::string_view name, std::string_view encoded) {
  if (std::shared_ptr<Vocabulary> known = named(name)) {
    if (known->encoded() != encoded) throw_bad_plan("words");
    return known;
  }
  // Made without the lock, since that can take seconds. Another thread may finish first.
  auto made = std::make_shared<Vocabulary>(encoded);
  const std::scoped_lock lock(global_mutex());
  std::erase_if(live_vocabularies(), [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Vocabulary>& entry = live_vocabularies()[std::string(name)];
  if (std::shared_ptr<Vocabulary> first = entry.lock()) return first;
  entry = made;
  return made;
}

Vocabulary::Vocabulary(std::string_view encoded) {
  if (encoded.size() > kMostBytes) throw_bad_plan("words");
  for (std::string_view rest = encoded; !rest.empty(); ++size_) take_word(rest);
  if (size_ > kMostWords) {
    throw std::invalid_argument(concat("has ", size_, " words, over the limit of ", kMostWords,
                                       "; use Category(buckets=...)"));
  }
  encoded_ = encoded;
  slots_.resize(size_ + size_ / 2 + 1);
  std::string_view rest = encoded_;
  for (size_t position = 0; position < size_; ++position) {
    const size_t offset = encoded_.size() - rest.size();
    const std::string_view word = take_word(rest);
    const uint64_t hash = hash_of_word(word);
    Slot& slot = slots_[slot_for(word, hash)];
    if (slot.number == 0) {
      slot = {offset & kMostBytes, (position + 1) & ((1U << 27) - 1), hash & kTagMask};
    } else if (!first_repeat_) {
      first_repeat_ = {slot.number - size_t{1}, position, std::string(word)};
    }
  }
}

size_t Vocabulary::slot_for(std::string_view word, uint64_t hash) const {
  for (size_t at = below(hash, slots_.size());; at = at + 1 == slots_.size() ? 0 : at + 1) {
    const Slot slot = slots_[at];
    if (slot.number == 0) return at;
    if (slot.tag != (hash & kTagMask)) continue;
    std::string_view from = std::string_view(encoded_).substr(slot.offset);
    if (take_word(from) == word) return at;
  }
}

std::optional<size_t> Vocabulary::find(std::string_view word) const {
  const size_t number = slots_[slot_for(word, hash_of_word(word))].number;
  return number != 0 ? std::optional(number - 1) : std::nullopt;
}

}  // namespace fastread
