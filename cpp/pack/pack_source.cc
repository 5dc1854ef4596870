// Source.pack: rows of a fixed number of tokens, made of the documents of other sources. Fetching
// a pack decodes its documents into one PackRecord, so the loader sees an ordinary row.
#include <algorithm>
#include <utility>

#include "loader/read_queue.h"
#include "pack/pack_index.h"
#include "pack/pack_record.h"
#include "source/composed_store.h"
#include "source/record_source.h"

namespace fastread {
namespace {

constexpr size_t kLeastBlockBytes = 512;

std::vector<std::string> feature_names(const PlanNode& plan) {
  std::vector<std::string> names;
  for (const std::string_view name : plan.texts("names")) names.push_back(quote(name));
  return names;
}

std::vector<SharedSource> checked_inputs(Inputs inputs) {
  // Only a view of records is sure to have random access.
  const auto is_records = [](const SharedSource& each) {
    return as_record_source(*each) != nullptr;
  };
  if (inputs.empty() || std::ranges::any_of(inputs, is_records)) throw_bad_plan("base");
  return {inputs.begin(), inputs.end()};
}

uint32_t pack_length(const PlanNode& plan) {
  if (plan.count("length", 1) > PackOptions::kLongestPack) throw_bad_plan("length");
  return static_cast<uint32_t>(plan.count("length"));
}

// The pieces of one pack.
struct Contents {
  std::vector<Piece> pieces;
  std::vector<uint32_t> lengths;  // Of each piece's document.

  // How many of a piece's tokens are its document's own, and not the separator.
  uint32_t own_tokens(size_t piece) const {
    return std::min(pieces[piece].count, lengths[piece] - pieces[piece].first);
  }
};

class PackSource final : public Source, public ComposedStore {
 public:
  PackSource(const PlanNode& plan, Inputs inputs)
      : reader_(plan.node("documents"), checked_inputs(inputs), feature_names(plan)),
        counter_(std::make_shared<Reader>(plan.node("lengths"), checked_inputs(inputs),
                                          feature_names(plan))),
        record_(plan, pack_length(plan)),
        keys_(checked_columns(plan), reader_),
        identity_(plan.text("identity")),
        options_{pack_length(plan), plan.flag("split"), record_.has_separator(),
                 static_cast<uint64_t>(plan.integer("seed"))} {
    plan.expect_fields("base documents lengths identity names pads separators length split seed");
  }

  std::vector<const RecordStore*> stores() const override { return {this}; }
  uint64_t rows(const Poll& poll) const override { return index(poll).rows(); }
  bool counted() const override { return index_.peek() != nullptr; }
  bool indexed() const override { return counted() && reader_.indexed(); }
  void build_index(const Poll& poll) const override {
    index(poll);
    reader_.build_index(poll);
  }
  uint64_t mean_row_bytes() const override { return record_.size(); }
  void locate(std::span<const uint64_t> rows, std::span<RecordRef> out) const override {
    for (size_t i = 0; i < rows.size(); ++i) out[i] = {.size = record_.size(), .number = rows[i]};
  }
  std::vector<OwnedRecord> gather(std::span<const uint64_t> rows, const Poll& poll) const override {
    build_index(poll);
    return Source::gather(rows, poll);
  }

  const ValueFormat& format() const override { return record_; }

  void prefetch(std::span<RecordRef> packs, const Reserve& reserve) const override {
    for (RecordRef& pack : packs) {
      try {
        const Contents contents = contents_of(pack);
        prefetch_short(pack, short_documents(contents), reserve);
        prefetch_long(contents);
      } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): fetch() meets it again.
      }
    }
  }

  void fetch(std::span<RecordRef> packs, std::span<Bytes> payloads, ReadBuffers& buffers,
             const Poll& poll) const override {
    for (size_t i = 0; i < packs.size(); ++i) {
      const MutableBytes record = buffers.take(record_.size());
      const Contents contents = contents_of(packs[i]);
      try {
        write_pack(record, packs[i], contents, poll);
      } catch (const BadDocument& bad) {
        if (contents.pieces.size() == 1) throw;
        throw BadDocument(
            bad.error().after(concat("pack ", packs[i].number, ", with all its ",
                                     contents.pieces.size(), " documents, is bad: ")));
      }
      payloads[i] = record;
    }
  }

  void expect_unchanged(const Poll& poll) const override { reader_.expect_unchanged(poll); }
  std::vector<std::string> take_warnings() const override { return reader_.take_warnings(); }
  bool may_warn() const override {
    return std::ranges::any_of(reader_.branches(), [](const Reader::Branch& branch) {
      return std::ranges::any_of(branch.stores, &RecordStore::may_warn);
    });
  }

  void for_each_part(const RecordRef& pack, const VisitPart& visit) const override {
    for (const Piece& piece : contents_of(pack).pieces) {
      const Documents document = one_document(piece.document);
      visit(document.store(0, 0), document.record(0, 0));
    }
  }

  uint64_t row_number(const RecordRef& pack) const override { return pack.number; }
  std::string_view name(const RecordRef& /*pack*/) const override {
    return reader_.branches()[0].stores[0]->name({});
  }
  Place place(const RecordRef& pack) const override {
    return {std::string(name(pack)), std::nullopt, pack.number};
  }
  DataError error(const Fault& fault, const RecordRef& pack) const override {
    const auto* bad = dynamic_cast<const BadDocument*>(&fault);
    return bad != nullptr ? bad->error() : fault.at(place(pack));
  }

 private:
  // Returns the documents' node, once each of its columns has proved to give a list of numbers.
  PlanNode checked_columns(const PlanNode& plan) const {
    if (reader_.columns().size() != record_.fields()) throw_bad_plan("documents");
    for (const Reader::Entry& entry : reader_.columns()) {
      if (entry.column->ragged_levels() != 1 || entry.column->follows_image())
        throw_bad_plan("documents");
    }
    const Decoded none(reader_, Documents(reader_, std::vector<RecordRef>()), never_interrupt);
    for (size_t field = 0; field < record_.fields(); ++field) {
      const Tensor& cell = none.batch.tensors[reader_.columns()[field].first_output];
      if (!cell.shape.empty() || size_of(cell.dtype) != record_.element_size(field))
        throw_bad_plan("documents");
    }
    return plan.node("documents");
  }

  const PackIndex& index(const Poll& poll) const {
    return index_.get([&] {
      return std::make_unique<PackIndex>(Lengths(counter_, identity_, poll), options_, poll);
    });
  }
  // index(), for a caller who has a record and so knows that the index is there.
  const PackIndex& built() const { return *index_.peek(); }

  Contents contents_of(const RecordRef& pack) const {
    constexpr size_t kUsualPieces = 16;
    Contents contents;
    contents.pieces.reserve(kUsualPieces);
    contents.lengths.reserve(kUsualPieces);
    if (!built().add_pieces(pack.number, contents.pieces, contents.lengths)) {
      throw DataError(place(pack),
                      "the cached table of packs has been overwritten while it was in use; make "
                      "the source again");
    }
    return contents;
  }

  // The documents that are not long, in order.
  Documents short_documents(const Contents& contents) const {
    std::vector<uint64_t> numbers;
    numbers.reserve(contents.pieces.size());
    for (size_t i = 0; i < contents.pieces.size(); ++i) {
      if (!built().is_long(contents.lengths[i])) numbers.push_back(contents.pieces[i].document);
    }
    return {reader_, numbers};
  }
  Documents one_document(uint64_t number) const { return {reader_, std::span(&number, 1)}; }

  // If any document had to be read into memory, the pack's `data` points to the documents'
  // RecordRefs, and its `offset` is their number.
  void prefetch_short(RecordRef& pack, const Documents& documents, const Reserve& reserve) const {
    bool reserved = false;
    const Reserve noting = [&](size_t size) {
      reserved = true;
      return reserve(size);
    };
    std::vector<RecordRef> records(documents.records().size());
    for (size_t branch = 0; branch < reader_.branches().size(); ++branch) {
      prefetch_rows(reader_, documents, branch, 0,
                    std::span(records).subspan(branch * documents.size(), documents.size()),
                    noting);
    }
    uint8_t* const copy = reserved ? reserve(std::span(records).size_bytes()) : nullptr;
    if (copy == nullptr) return;
    std::memcpy(copy, records.data(), std::span(records).size_bytes());
    pack.data = copy;
    pack.offset = records.size();
  }

  void prefetch_long(const Contents& contents) const {
    for (size_t i = 0; i < contents.pieces.size(); ++i) {
      const Piece piece = contents.pieces[i];
      if (!built().is_long(contents.lengths[i])) continue;
      const LongDocument* known = built().long_document(piece.document);
      for (size_t field = 0; known != nullptr && field < record_.fields(); ++field) {
        if (known->length(field) == contents.lengths[i])
          known->prefetch(one_document(piece.document), field, piece.first, contents.own_tokens(i));
      }
    }
  }

  void write_pack(MutableBytes record, const RecordRef& pack, const Contents& contents,
                  const Poll& poll) const {
    const auto prefetched = [&] {
      std::vector<RecordRef> records(pack.offset);
      std::memcpy(records.data(), pack.data, std::span(records).size_bytes());
      return Documents(reader_, std::move(records));
    };
    const Documents documents = pack.data != nullptr ? prefetched() : short_documents(contents);
    documents.warm_cache();
    // Before the documents are decoded, since their records are still on their way from memory.
    record_.write_frame(record, contents.pieces, contents.lengths);
    // The documents at each end of a pack may go on beyond it.
    const Decoded decoded(reader_, documents, poll, 2 * record_.element_size(0) * options_.length);
    if (!decoded.part.bad_rows.empty()) throw BadDocument(decoded.part.bad_rows.front());
    for (size_t field = 0; field < record_.fields(); ++field) {
      const Staging& staging = decoded.part.staging[field];
      const size_t size = record_.element_size(field);
      Bytes rest = staging.values.bytes();
      uint8_t* at = record_.token(record, field, 0);
      for (size_t i = 0, row = 0; i < contents.pieces.size(); ++i) {
        const Piece piece = contents.pieces[i];
        const uint32_t length = contents.lengths[i];
        const MutableBytes out(std::exchange(at, at + piece.count * size),
                               contents.own_tokens(i) * size);
        if (built().is_long(length)) {
          write_long(piece, length, field, out, poll);
          continue;
        }
        if (std::cmp_not_equal(staging.lengths[0].at(row), length))
          throw built().lengths().reject(documents.place(field, row));
        if (rest.size() < length * size) throw_bad_plan("documents");
        copy_bytes(rest.subspan(piece.first * size, out.size()), out.data());
        rest = rest.subspan(length * size);
        ++row;
      }
    }
  }

  // Fills `out` from the piece's first token on. `length` is what the whole document should have.
  void write_long(Piece piece, uint32_t length, size_t field, MutableBytes out,
                  const Poll& poll) const {
    const Documents document = one_document(piece.document);
    const auto make = [&] {
      const size_t block_bytes = std::max(2 * size_t{options_.length}, kLeastBlockBytes);
      return std::make_unique<LongDocument>(reader_, keys_, document, block_bytes, spill_, poll);
    };
    const LongDocument& known = built().make_long_document(piece.document, make, poll);
    if (known.length(field) != length) throw built().lengths().reject(document.place(field, 0));
    const auto count = static_cast<uint32_t>(out.size() / record_.element_size(field));
    known.read(document, field, piece.first, count, out);
  }

  Reader reader_;                          // Decodes documents.
  std::shared_ptr<const Reader> counter_;  // Measures them.
  PackRecord record_;
  DocumentKeys keys_;
  std::string identity_;
  PackOptions options_;
  SpillFile spill_;
  Lazy<PackIndex> index_;
};

const SourceKind kPackSource("pack", construct_source<PackSource>);

}  // namespace
}  // namespace fastread
