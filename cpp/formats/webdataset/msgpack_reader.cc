#include "base/error.h"
#include "formats/webdataset/document_reader.h"

#ifdef FASTREAD_HAS_MSGPACK

#define MSGPACK_NO_BOOST
#include <array>
#include <charconv>
#include <cmath>
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>
#include <string>
#include <utility>

namespace fastread {
namespace {

// An item can take one byte as stored, and about twenty once it is a wanted field's.
constexpr uint64_t kMostMsgpackItems = uint64_t{1} << 26;

[[noreturn]] void refuse_msgpack(std::string_view problem) {
  throw Fault(concat(problem, "; write it again, or read the whole member with Bytes()"));
}

// Turns msgpack-cxx's events into items. The names of its methods are that library's.
class MsgpackTracker : public msgpack::null_visitor {
 public:
  MsgpackTracker(DocumentVisitor& visitor, Arena& arena) : visitor_(visitor), arena_(arena) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the library has no virtual methods.
  bool visit_nil() { return visit(Kind::kNull); }
  bool visit_boolean(bool value) { return visit(Kind::kNumber, value ? "1" : "0"); }
  bool visit_positive_integer(uint64_t value) { return visit_number(value); }
  bool visit_negative_integer(int64_t value) { return visit_number(value); }
  bool visit_float32(float value) { return visit_float64(value); }
  bool visit_float64(double value) {
    // Int64 reads a whole number, but not one with an exponent.
    const bool whole = value != 0 && std::abs(value) < 0x1p63 && value == std::trunc(value);
    return whole ? visit_number(static_cast<int64_t>(value)) : visit_number(value);
  }
  bool visit_str(const char* text, uint32_t size) { return visit(Kind::kString, {text, size}); }
  bool visit_bin(const char* text, uint32_t size) { return visit_str(text, size); }
  // The first byte is the extension's type.
  bool visit_ext(const char* text, uint32_t size) { return visit_str(text + 1, size - 1); }
  bool start_array(uint32_t items) {
    enter(Kind::kArray, items);
    ++open_arrays_;
    return true;
  }
  bool end_array() {
    --open_arrays_;
    return leave();
  }
  bool start_map(uint32_t entries) { return enter(Kind::kObject, entries); }
  bool start_map_key() { return in_key_ = true; }
  bool end_map() { return leave(); }
  static void parse_error(size_t /*parsed*/, size_t at) {
    refuse_msgpack(concat("is not valid MessagePack at its byte ", at));
  }
  static void insufficient_bytes(size_t /*parsed*/, size_t /*at*/) {
    refuse_msgpack("is MessagePack that is cut short");
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  using Kind = DocumentItem::Kind;

  bool visit(Kind kind, std::string_view text = {}) {
    if (std::exchange(in_key_, false)) {
      path_.resize(parent_sizes_[depth_ - 1]);
      path_.append(1, '/').append(text);
    } else {
      visitor_.visit({kind, path_, text, open_arrays_ != 0});
    }
    return true;
  }
  // Numbers become text, as JSON's are, so that each column reads them exactly as its own type.
  bool visit_number(auto value) {
    constexpr size_t kLongestNumber = 32;
    if (room_.size() < kLongestNumber) room_ = arena_.take<char>(32 * kLongestNumber);
    const char* end = std::to_chars(room_.data(), room_.data() + kLongestNumber, value).ptr;
    const std::string_view text(room_.data(), static_cast<size_t>(end - room_.data()));
    room_ = room_.subspan(text.size());
    return visit(Kind::kNumber, text);
  }
  bool enter(Kind kind, uint32_t items) {
    if (in_key_) refuse_msgpack("has a list or a map as the key of a MessagePack map");
    if (depth_ == kMostDocumentDepth)
      refuse_msgpack(concat("has MessagePack that is nested over ", kMostDocumentDepth, " deep"));
    items_ += items;
    if (items_ > kMostMsgpackItems)
      refuse_msgpack(concat("has MessagePack that claims over ", kMostMsgpackItems, " items"));
    visit(kind);
    parent_sizes_[depth_++] = path_.size();
    return true;
  }
  bool leave() {
    path_.resize(parent_sizes_[--depth_]);
    return true;
  }

  DocumentVisitor& visitor_;
  Arena& arena_;
  std::span<char> room_;  // For the texts of coming numbers.
  std::string path_;
  std::array<size_t, kMostDocumentDepth> parent_sizes_;  // The path's size at each open container.
  size_t depth_ = 0;
  size_t open_arrays_ = 0;
  uint64_t items_ = 0;
  bool in_key_ = false;
};

}  // namespace

void read_msgpack(Bytes document, Arena& arena, DocumentVisitor& visitor) {
  MsgpackTracker tracker(visitor, arena);
  size_t end = 0;
  msgpack::parse(reinterpret_cast<const char*>(document.data()), document.size(), end, tracker);
  if (end != document.size())
    refuse_msgpack(concat("has more bytes after its MessagePack value, from its byte ", end));
}

}  // namespace fastread

#else

void fastread::read_msgpack(Bytes /*document*/, Arena& /*arena*/, DocumentVisitor& /*visitor*/) {
  throw Fault(
      "has fields that this build cannot read; install libmsgpack-cxx-dev and build fastread "
      "again, or read the whole member with Bytes()")
      .fatal();
}

#endif
