#include "formats/webdataset/sparse.h"

#include <algorithm>

#include "base/text.h"

namespace fastread {
namespace {

[[noreturn]] void refuse_sparse_map() {
  throw Fault(concat("is a sparse file whose map is damaged; ", kTarCure));
}

uint64_t map_number(std::optional<uint64_t> number) {
  if (!number) refuse_sparse_map();
  return *number;
}

// Takes a decimal number, and the `separator` after it, off `text`.
uint64_t take_map_number(std::string_view& text, char separator) {
  const std::string_view digits = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(digits.size() + 1, text.size()));
  return map_number(pax_number(digits));
}

// Lays the stored pieces out in rising order, with zeros between them.
class PieceWriter {
 public:
  PieceWriter(Bytes pieces, MutableBytes out) : pieces_(pieces), out_(out) {}

  void add(uint64_t offset, uint64_t size) {
    if (size == 0) return;  // Marks the end of the file, or is an unused entry of a header.
    if (offset < done_ || offset > out_.size() || size > out_.size() - offset ||
        size > pieces_.size())
      refuse_sparse_map();
    std::ranges::fill(out_.subspan(done_, offset - done_), 0);
    copy_bytes(pieces_.first(size), &out_[offset]);
    pieces_ = pieces_.subspan(size);
    done_ = offset + size;
  }

  // Adds the piece whose offset and size start `text`.
  void add_from(std::string_view& text, char separator) {
    const uint64_t offset = take_map_number(text, separator);
    add(offset, take_map_number(text, separator));
  }

  void finish() {
    if (!pieces_.empty()) refuse_sparse_map();
    std::ranges::fill(out_.subspan(done_), 0);
  }

 private:
  Bytes pieces_;  // Those that are not yet written.
  MutableBytes out_;
  uint64_t done_ = 0;
};

// An entry is two numbers of 12 bytes. The header has 4 entries, and each further block has 21.
void add_from_headers(Bytes headers, PieceWriter& writer) {
  constexpr size_t kNumberBytes = 12;
  constexpr size_t kFirstEntry = 386;
  for (size_t block = 0; block < headers.size(); block += kTarBlock) {
    Bytes entries = block == 0 ? headers.subspan(kFirstEntry, kNumberBytes * 2 * 4)
                               : headers.subspan(block, kNumberBytes * 2 * 21);
    for (; !entries.empty(); entries = entries.subspan(2 * kNumberBytes)) {
      writer.add(map_number(tar_number(entries.first(kNumberBytes))),
                 map_number(tar_number(entries.subspan(kNumberBytes, kNumberBytes))));
    }
  }
}

void add_from_pax(std::string_view lines, PieceWriter& writer) {
  uint64_t offset = 0;
  while (std::optional<PaxLine> line = take_pax_line(lines)) {
    if (line->key == "GNU.sparse.offset") offset = map_number(pax_number(line->value));
    if (line->key == "GNU.sparse.numbytes") writer.add(offset, map_number(pax_number(line->value)));
    while (line->key == "GNU.sparse.map" && !line->value.empty()) writer.add_from(line->value, ',');
  }
}

// The map is a count of pieces and then their numbers, a line each, padded to whole blocks.
void expand_with_map_in_data(Bytes data, MutableBytes out) {
  std::string_view map = as_text(data);
  const uint64_t pieces = take_map_number(map, '\n');
  std::string_view rest = map;
  for (uint64_t line = 0; line < 2 * pieces; ++line) take_map_number(rest, '\n');
  const size_t map_size = ceil_div(data.size() - rest.size(), kTarBlock) * kTarBlock;
  PieceWriter writer(data.subspan(std::min(map_size, data.size())), out);
  for (uint64_t piece = 0; piece < pieces; ++piece) writer.add_from(map, '\n');
  writer.finish();
}

}  // namespace

void expand_sparse(SparseLayout::Form form, Bytes map, Bytes data, MutableBytes out) {
  if (form == SparseLayout::Form::kInData) return expand_with_map_in_data(data, out);
  PieceWriter writer(data, out);
  if (form == SparseLayout::Form::kHeaders) {
    add_from_headers(map, writer);
  } else {
    add_from_pax(as_text(map), writer);
  }
  writer.finish();
}

}  // namespace fastread
