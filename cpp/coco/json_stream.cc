#include "coco/json_stream.h"

#include "base/error.h"

#ifdef FASTREAD_HAS_RAPIDJSON

#include <string>
#include <vector>

#include "base/utf8.h"
#include "io/sniff.h"
#include "values/rapid_json.h"

namespace fastread {
namespace {

constexpr size_t kMostStreamDepth = 256;
constexpr size_t kBlockBytes = 256 * kKiB;
// The parser holds a whole string or number in memory.
constexpr uint64_t kMostValueBytes = 256 * kMiB;

// Gives RapidJSON the input a character at a time, and a zero at the end. The names of the public
// methods in CamelCase are RapidJSON's.
class Characters {
 public:
  using Ch = char;

  Characters(ByteStream& input, const Poll& poll) : input_(input), poll_(poll) {
    refill();
    const std::string_view head(next_, end_);
    expect_utf8_text(head);
    if (head.starts_with(kByteOrderMark)) {
      for (size_t i = 0; i < kByteOrderMark.size(); ++i) Take();
    }
  }

  char Peek() const { return *next_; }
  char Take() {
    const char taken = *next_;
    if (++next_ >= end_) [[unlikely]]
      refill();
    return taken;
  }
  size_t Tell() const { return block_offset_ + static_cast<size_t>(next_ - block_.data()); }
  // Only parsing in place would call these.
  static char* PutBegin() { return nullptr; }
  static void Put(char /*c*/) {}
  static size_t PutEnd(char* /*begin*/) { return 0; }

  bool at_end() const { return next_ == end_; }
  void note_value() { value_seen_ = true; }

 private:
  static void expect_utf8_text(std::string_view head) {
    if (const std::string_view other = describe_non_data(as_bytes(head)); !other.empty())
      throw Fault(concat("the file is ", other));
    if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"))
      throw Fault("the file is in UTF-16; save it as UTF-8");
    if (head.starts_with("PK\3\4"))
      throw Fault("the file is a ZIP archive, not JSON; unpack it first");
  }

  [[gnu::noinline]] void refill() {
    poll_();
    block_offset_ += static_cast<size_t>(end_ - block_.data());
    if (std::exchange(value_seen_, false)) last_value_offset_ = block_offset_;
    if (block_offset_ - last_value_offset_ > kMostValueBytes) {
      throw Fault(concat("the file has a single value of over ", kMostValueBytes / kMiB,
                         " MiB near byte ", last_value_offset_, "; remove it"));
    }
    if (block_offset_ > kMostJsonStreamBytes) refuse_large_json();
    size_t size = 0;
    while (!ended_ && size < kBlockBytes) {
      const size_t got =
          input_.read({reinterpret_cast<uint8_t*>(&block_[size]), kBlockBytes - size});
      ended_ = got == 0;
      size += got;
    }
    block_[size] = '\0';
    next_ = block_.data();
    end_ = next_ + size;
  }

  ByteStream& input_;
  const Poll& poll_;
  std::vector<char> block_ = std::vector<char>(kBlockBytes + 1);
  const char* next_ = block_.data();
  const char* end_ = block_.data();
  uint64_t block_offset_ = 0;
  uint64_t last_value_offset_ = 0;  // To within a block.
  bool value_seen_ = false;         // In the current block.
  bool ended_ = false;
};

// Passes RapidJSON's events on, except those within a value that the listener does not want.
class EventFilter : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, EventFilter> {
 public:
  EventFilter(Characters& input, JsonListener& listener) : input_(input), listener_(listener) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON has no virtual methods.
  bool Null() { return scalar(Kind::kNull, {}); }
  bool Bool(bool value) { return scalar(Kind::kNumber, value ? "1" : "0"); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return scalar(Kind::kNumber, {text, size});
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return scalar(Kind::kString, {text, size});
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (wanted()) field_.assign(text, size);
    return true;
  }
  bool StartObject() { return enter(Kind::kObject); }
  bool EndObject(rapidjson::SizeType /*members*/) { return leave(); }
  bool StartArray() { return enter(Kind::kArray); }
  bool EndArray(rapidjson::SizeType /*items*/) { return leave(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  using Kind = JsonValue::Kind;

  bool wanted() const { return depth_ == wanted_depth_; }

  bool begin(Kind kind, std::string_view text) {
    input_.note_value();
    if (!wanted()) return false;
    const bool contents_wanted = listener_.begin({kind, field_, text, depth_, input_.Tell() - 1});
    field_.clear();
    return contents_wanted;
  }
  bool scalar(Kind kind, std::string_view text) {
    begin(kind, text);
    return true;
  }
  bool enter(Kind kind) {
    // The parser recurses, so the limit also guards the stack.
    if (depth_ == kMostStreamDepth) {
      throw Fault(concat("the file is nested over ", kMostStreamDepth, " deep at byte ",
                         input_.Tell() - 1, "; remove that value"));
    }
    if (begin(kind, {})) ++wanted_depth_;
    ++depth_;
    return true;
  }
  bool leave() {
    if (wanted()) listener_.end(--wanted_depth_);
    --depth_;
    return true;
  }

  Characters& input_;
  JsonListener& listener_;
  std::string field_;
  size_t depth_ = 0;
  size_t wanted_depth_ = 0;  // How many of the open brackets have contents that are wanted.
};

}  // namespace

void stream_json(ByteStream& input, JsonListener& listener, const Poll& poll) {
  constexpr unsigned kFlags =
      rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
  Characters characters(input, poll);
  EventFilter filter(characters, listener);
  rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(characters, filter);
  // The parser takes a zero byte for the end.
  if (!result.IsError() && !characters.at_end())
    result.Set(rapidjson::kParseErrorDocumentRootNotSingular, characters.Tell());
  if (!result.IsError()) return;
  throw Fault(concat("the file is not valid JSON at byte ", result.Offset(), " (",
                     json_problem(result),
                     characters.at_end() ? "); it seems cut off, so copy or export it again"
                                         : "); fix it, or export it again"));
}

}  // namespace fastread

#else

void fastread::stream_json(ByteStream& /*input*/, JsonListener& /*listener*/,
                           const Poll& /*poll*/) {
  throw Fault(
      "the file is JSON, which this build cannot read; install rapidjson-dev and build fastread "
      "again");
}

#endif

void fastread::refuse_large_json() {
  throw Fault(concat("the file has over ", kMostJsonStreamBytes >> 30,
                     " GiB of JSON; split it, and join the sources with fr.concat"));
}
