// A store whose records are made of the records of other stores, as packs are of documents.
#pragma once

#include <functional>

#include "source/record_store.h"

namespace fastread {

// Owned and called as any RecordStore is.
class ComposedStore : public RecordStore {
 public:
  using VisitPart = std::function<void(const RecordStore&, const RecordRef&)>;

  // Calls `visit` for each record that `record` is made of, in order.
  virtual void for_each_part(const RecordRef& record, const VisitPart& visit) const = 0;
};

}  // namespace fastread
