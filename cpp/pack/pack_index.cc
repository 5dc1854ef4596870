#include "pack/pack_index.h"

#include <algorithm>

#include <unistd.h>

#include <thread>

namespace fastread {
namespace {

// A document of up to this many packs, or this many tokens, is decoded whole for each of its packs.
constexpr uint32_t kMostPacksReadWhole = 4;
constexpr uint32_t kTokensAlwaysReadWhole = 1024;

}  // namespace

PackIndex::PackIndex(Lengths lengths, const PackOptions& options, const Poll& poll)
    : lengths_(std::move(lengths)),
      longest_read_whole_(std::max(kMostPacksReadWhole * options.length, kTokensAlwaysReadWhole)),
      packing_((options.split ? split_packing : whole_packing)(lengths_, options, poll)) {
  uint32_t document = 0;
  for (const uint32_t length : lengths_.all()) {
    if (length > longest_read_whole_)
      (is_long(length) ? long_documents_ : bad_documents_).push_back(document);
    ++document;
  }
  slots_ = std::vector<Slot>(long_documents_.size());
}

bool PackIndex::add_pieces(uint64_t row, std::vector<Piece>& pieces,
                           std::vector<uint32_t>& lengths) const {
  if (row >= packing_->rows()) {
    pieces.push_back({bad_documents_[row - packing_->rows()], 0, 0});
    lengths.push_back(Lengths::kUnreadable);
    return true;
  }
  try {
    packing_->add_pieces(row, pieces);
  } catch (const std::out_of_range&) {
    return false;
  }
  for (const Piece& piece : std::span(pieces).subspan(lengths.size())) {
    const uint32_t length = lengths_.all()[piece.document];
    if (uint64_t{piece.first} + piece.count > uint64_t{length} + 1 ||
        (is_long(length) && !std::ranges::binary_search(long_documents_, piece.document)))
      return false;
    lengths.push_back(length);
  }
  return !lengths_.torn();
}

const PackIndex::Slot& PackIndex::slot_of(uint32_t document) const {
  const auto found = std::ranges::lower_bound(long_documents_, document);
  return slots_[static_cast<size_t>(found - long_documents_.begin())];
}

const LongDocument& PackIndex::make_long_document(
    uint32_t document, const std::function<std::unique_ptr<LongDocument>()>& make,
    const Poll& poll) const {
  const Slot& slot = slot_of(document);
  // Many workers can meet one document at once, and each would hold a copy of its record.
  while (slot.document.peek() == nullptr && slot.maker.exchange(getpid()) == getpid()) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    poll();
  }
  try {
    return slot.document.get(make);
  } catch (...) {
    slot.maker = 0;
    throw;
  }
}

}  // namespace fastread
