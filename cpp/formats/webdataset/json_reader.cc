#include "base/error.h"
#include "formats/webdataset/document_reader.h"

#ifdef FASTREAD_HAS_RAPIDJSON

#include <array>
#include <cstddef>

#include "base/text.h"
#include "values/rapid_json.h"

namespace fastread {
namespace {

constexpr unsigned kJsonFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseInsituFlag |
                                rapidjson::kParseNumbersAsStringsFlag |
                                rapidjson::kParseNanAndInfFlag;

// Turns RapidJSON's events into items. The names of its methods are RapidJSON's.
class PathTracker : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, PathTracker> {
 public:
  // `path` must have room for all the names in the document, and a slash for each.
  PathTracker(DocumentVisitor& visitor, std::span<char> path) : visitor_(visitor), path_(path) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON has no virtual methods.
  bool Null() { return visit(DocumentItem::Kind::kNull); }
  bool Bool(bool value) { return visit(DocumentItem::Kind::kNumber, value ? "1" : "0"); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return visit(DocumentItem::Kind::kNumber, {text, size});
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return visit(DocumentItem::Kind::kString, {text, size});
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    const size_t parent = parent_sizes_[depth_ - 1];
    path_[parent] = '/';
    std::memcpy(&path_[parent + 1], text, size);
    path_size_ = parent + 1 + size;
    return true;
  }
  bool StartObject() { return visit(DocumentItem::Kind::kObject) && enter(); }
  bool EndObject(rapidjson::SizeType /*members*/) { return leave(); }
  bool StartArray() {
    visit(DocumentItem::Kind::kArray);
    ++open_arrays_;
    return enter();
  }
  bool EndArray(rapidjson::SizeType /*items*/) {
    --open_arrays_;
    return leave();
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  bool visit(DocumentItem::Kind kind, std::string_view text = {}) {
    visitor_.visit({kind, {path_.data(), path_size_}, text, open_arrays_ != 0});
    return true;
  }
  bool enter() {
    if (depth_ == kMostDocumentDepth) {
      throw Fault(concat("has JSON that is nested over ", kMostDocumentDepth,
                         " deep; read the whole member with Bytes()"));
    }
    parent_sizes_[depth_++] = path_size_;
    return true;
  }
  bool leave() {
    path_size_ = parent_sizes_[--depth_];
    return true;
  }

  DocumentVisitor& visitor_;
  std::span<char> path_;
  size_t path_size_ = 0;
  std::array<size_t, kMostDocumentDepth> parent_sizes_;  // The path's size at each open bracket.
  size_t depth_ = 0;
  size_t open_arrays_ = 0;
};

// Whether `text` starts with an escape from \uD000 to \uDFFF whose second digit is among `digits`.
bool starts_with_surrogate(std::string_view text, std::string_view digits) {
  return text.size() >= 6 && (text.starts_with("\\ud") || text.starts_with("\\uD")) &&
         digits.find(text[3]) != kNowhere;
}

// A caption that was cut within an emoji has half a surrogate pair. RapidJSON would refuse the
// whole document for it.
void replace_lone_surrogates(std::span<char> document) {
  constexpr std::string_view kHigh = "89abAB";
  constexpr std::string_view kLow = "cdefCDEF";
  const std::string_view text(document.data(), document.size());
  for (size_t at = text.find('\\'); at != kNowhere; at = text.find('\\', at + 2)) {
    const bool high = starts_with_surrogate(text.substr(at), kHigh);
    if (high && starts_with_surrogate(text.substr(at + 6), kLow)) {
      at += 6;
    } else if (high || starts_with_surrogate(text.substr(at), kLow)) {
      std::string_view("fffd").copy(&document[at + 2], 4);
    }
  }
}

}  // namespace

void read_json(Bytes document, Arena& arena, DocumentVisitor& visitor) {
  const size_t size = document.size();
  if (size > UINT32_MAX) throw Fault("has over 4 GiB of JSON; read the whole member with Bytes()");
  // Strings are unescaped in place, so the parser works on a copy that ends in a zero.
  const std::span<char> room = arena.take<char>(2 * size + 2);
  room[as_text(document).copy(room.data(), size)] = '\0';
  replace_lone_surrogates(room.first(size));
  const size_t start = std::string_view(room.data(), size).starts_with("\xef\xbb\xbf") ? 3 : 0;

  // The parser keeps 8 bytes for each open bracket. Here it needs no memory from the heap.
  using Pool = rapidjson::MemoryPoolAllocator<>;
  alignas(std::max_align_t) std::array<char, 32 * kMostDocumentDepth> stack;
  Pool pool(stack.data(), stack.size());
  rapidjson::GenericReader<rapidjson::UTF8<>, rapidjson::UTF8<>, Pool> reader(&pool);
  rapidjson::InsituStringStream stream(&room[start]);
  PathTracker tracker(visitor, room.subspan(size + 1));
  rapidjson::ParseResult result = reader.Parse<kJsonFlags>(stream, tracker);
  // The parser takes a zero byte for the end.
  if (!result.IsError() && start + stream.Tell() != size)
    result.Set(rapidjson::kParseErrorDocumentRootNotSingular, stream.Tell());
  if (!result.IsError()) return;
  throw Fault(concat("is not valid JSON at its byte ", start + result.Offset(), " (",
                     json_problem(result), "); fix it, or read the whole member with Bytes()"));
}

}  // namespace fastread

#else

void fastread::read_json(Bytes /*document*/, Arena& /*arena*/, DocumentVisitor& /*visitor*/) {
  throw Fault(
      "has fields that this build cannot read; install rapidjson-dev and build fastread again, or "
      "read the whole member with Bytes()")
      .fatal();
}

#endif
