// One download, over as many attempts and redirects as it takes.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "base/event.h"
#include "net/back_off.h"
#include "net/exchange.h"
#include "net/route.h"
#include "net/secrets.h"

namespace fastread {

inline constexpr uint64_t kUnknownSize = UINT64_MAX;

// What tells one version of a remote object from another.
struct ObjectVersion {
  uint64_t size = kUnknownSize;
  std::string etag = {};
  std::string last_modified = {};
  bool ranges = false;

  // Empty if the server gives none.
  const std::string& validator() const { return etag.empty() ? last_modified : etag; }
};

struct Request {
  enum Kind : uint8_t {
    kWhole,   // Bounded by max_bytes, and by the timeout over all its attempts.
    kRange,   // Bytes [begin, end), or fewer if the object ends first. It resumes where it broke.
    kStream,  // The same, handed over as it comes.
  };
  std::string url;
  Kind kind = kWhole;
  uint64_t begin = 0;
  uint64_t end = kUnknownSize;
  std::optional<ObjectVersion> version = {};  // That the object must still have.
  std::string spare = {};  // Memory to use again, which saves faulting new pages in.
  std::shared_ptr<KnownLocation> location = {};
  // For a listing, whose URL lies outside its bucket: the prefix of the bucket that is listed.
  std::string listed_bucket = {};

  // What decides the credentials that are sent.
  const std::string& owner() const { return listed_bucket.empty() ? url : listed_bucket; }
};

// What the downloads of one reader share.
struct Tally {
  explicit Tally(uint64_t most) : most_bytes(most) {}
  bool full() const { return bytes >= most_bytes; }

  const uint64_t most_bytes;  // Past this, only those that are hurried go on.
  std::atomic<uint64_t> bytes{0};
  std::atomic<size_t> unfinished{0};
  // Set once a server has sent a Content-Encoding that libcurl refuses, such as "aws-chunked".
  // Later requests then ask for none, since each would otherwise have to be sent twice.
  std::atomic<bool> avoids_encodings{false};
  Event progress;
};

class Transfer {
 public:
  Transfer(Request request, std::shared_ptr<const HttpOptions> options,
           std::shared_ptr<Tally> tally);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  // For the reader.
  bool done() const { return done_; }
  void hurry() { hurried_ = true; }
  void abandon() { abandoned_ = true; }
  // Once done. It throws a Fault if the download failed.
  Bytes content() const;
  const ObjectVersion& version() const { return version_; }
  // Once has_more(): what has come so far, which is nothing only at the end. A failure is thrown
  // after the bytes before it.
  bool has_more();
  std::string take();

  // The rest is for the client's thread.
  enum class Flow : uint8_t { kGoOn, kPause, kStop };

  const std::string& url() const { return route_.location().url; }
  bool abandoned() const { return abandoned_; }
  // Whether it must wait for the reader to make room.
  bool held_back();
  // Time counts only from begin() or resume() until a pause or end().
  Deadline deadline() const { return deadline_; }

  Attempt begin();
  void receive_head(const ReplyHead& head);
  Flow receive(Bytes data);
  void resume() { deadline_ = Clock::now() + time_left_; }
  // When to begin again, or nothing if it is done.
  std::optional<Deadline> end(const Ending& ending);
  // Its result is what end() returns for a transfer that is done.
  std::nullopt_t give_up(Fault fault);
  // In place of any attempt, for a URL that holds its own content. Throws a Fault if the
  // request cannot take that.
  void complete(std::string content);

 private:
  bool whole() const { return request_.kind == Request::kWhole; }
  bool needs_decoding() const { return whole() && !decode_ && head_.compressed; }
  void judge_range(const ReplyHead& head);
  std::optional<Deadline> follow(const Ending& ending);
  std::optional<Deadline> after_refusal();
  std::optional<Deadline> switch_decoding();
  std::optional<Deadline> retry(const std::string& problem, bool throttled = false);
  std::optional<Deadline> pause_or_give_up(bool patient, Fault fault);
  void refuse(Fault fault);
  void finish();

  Request request_;
  const std::shared_ptr<const HttpOptions> options_;
  const std::shared_ptr<Tally> tally_;
  const Bucket* const bucket_;  // Whose credentials it sends. It may be null.
  std::atomic<bool> done_{false};
  std::atomic<bool> hurried_{false};
  std::atomic<bool> abandoned_{false};
  std::mutex body_mutex_;
  std::string body_;

  Route route_;
  BackOff back_off_;
  std::shared_ptr<const Secret> bucket_secret_;   // That the latest attempt sent.
  std::optional<uint64_t> refused_replacements_;  // Of the first secret refused since a success.
  bool decode_ = false;
  bool switched_decoding_ = false;
  Clock::duration time_left_;
  Deadline deadline_ = kNever;
  ReplyHead head_;
  std::string error_page_;
  ObjectVersion version_;
  uint64_t position_;     // Of the next byte wanted.
  uint64_t milestone_;    // The position when progress was last seen.
  uint64_t to_skip_ = 0;  // Of this reply.
  std::optional<Fault> fault_;
};

}  // namespace fastread
