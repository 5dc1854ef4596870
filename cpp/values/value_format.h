// The Values seam: how a record's bytes become named values.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "values/key_table.h"
#include "values/value.h"

namespace fastread {

// The keys that columns read. A key's slot is its position in its table. Immutable.
struct KeySet {
  KeyTable values;
  KeyTable sequences;
};

// Where a parser puts one record's values. Each array has a slot for each key of the KeySet, and a
// spare one at the end, to which a parser may write unwanted values.
struct RowValues {
  std::span<Value> values;
  std::span<Value> sequences;
  uint64_t record = 0;  // The record's RecordRef::number, by which a table finds its row.
};

// Finds the wanted values in records. For one thread.
class ValueParser {
 public:
  virtual ~ValueParser() = default;

  // Sets every slot, to an absent value if the record lacks the key. A value may point into the
  // record, or into memory that the parser keeps until release(). A malformed record throws a
  // Fault.
  virtual void parse(Bytes record, RowValues out) = 0;
  // Says that no value from an earlier parse() is in use.
  virtual void release() {}
};

// The keys that some records have, for error messages.
struct KeyListing {
  std::set<std::string, std::less<>> values;
  std::set<std::string, std::less<>> sequences;
  // What to tell the user if the records turn out to have no key at all. It may be empty.
  std::string_view if_none;

  size_t size() const { return values.size() + sequences.size(); }
  // The first 30 keys in quotes, or "no key".
  std::string text() const;
};

// One kind of record, such as an Example. Each is immutable, and for any thread.
class ValueFormat {
 public:
  virtual ~ValueFormat() = default;

  // `keys` must outlive the parser.
  virtual std::unique_ptr<ValueParser> make_parser(const KeySet& keys) const = 0;
  // Adds all the record's keys to `listing`. A malformed record throws a Fault.
  virtual void list_keys(Bytes record, KeyListing& listing) const = 0;
  // The keys that every record has, if a schema says so; all are among its `values`. Otherwise
  // null.
  virtual const KeyListing* schema() const { return nullptr; }
};

// tf.train.Example and SequenceExample.
const ValueFormat& example_format();
// A record with no keys, such as an image file. Every key reads the whole record as one string.
const ValueFormat& whole_record_format();

}  // namespace fastread
