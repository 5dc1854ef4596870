#include "net/remote_object.h"

#include "net/url.h"
#include "net/url_identity.h"

namespace fastread {

RemoteObject::RemoteObject(const Http& http, std::string url, const Poll& poll)
    : http_(http), url_(std::move(url)), location_(std::make_shared<KnownLocation>()) {
  const Download head = Downloader(http).fetch(
      {.url = url_, .kind = Request::kRange, .end = Storage::kHeadBytes, .location = location_},
      poll);
  head_ = as_text(head->content());
  version_ = head->version();
}

Request RemoteObject::request(uint64_t begin, uint64_t end,
                              std::shared_ptr<BlockQueue> blocks) const {
  return {.url = url_,
          .kind = Request::kRange,
          .begin = begin,
          .end = end,
          .version = version_,
          .blocks = std::move(blocks),
          .location = location_};
}

// Accounts share the cached ranges of a bucket's object: the bucket has just let this account open
// the object, and gives all accounts the same bytes.
std::string RemoteObject::cache_key(uint64_t offset) const {
  const bool same_for_all = UrlParts(url_).in_bucket() && !version_.etag.empty();
  return concat(url_, '\n', version_.validator(), '\n', version_.size, '\n', offset,
                same_for_all ? std::string_view() : http_.cache_scope(url_));
}

std::string RemoteObject::index_key() const {
  const UrlParts url(url_);
  std::string key = url.in_bucket() ? url_ : stable_name(url_) + unsigned_query(url_);
  // A reply that differs from one account to the next has an ETag of its own, but may have the
  // same Last-Modified.
  if (version_.etag.empty()) key.append(url.login).append(http_.cache_scope(url_));
  return key;
}

}  // namespace fastread
