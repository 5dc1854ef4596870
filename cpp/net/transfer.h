// One download, over as many attempts and redirects as it takes.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "base/event.h"
#include "net/exchange.h"
#include "net/options.h"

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
};

// What the downloads of one reader share.
struct Tally {
  explicit Tally(uint64_t most) : most_bytes(most) {}
  bool full() const { return bytes >= most_bytes; }

  const uint64_t most_bytes;  // Past this, only those that are hurried go on.
  std::atomic<uint64_t> bytes{0};
  std::atomic<size_t> unfinished{0};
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

  const std::string& url() const { return url_; }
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
  void fail(const std::string& problem);

 private:
  void start_over();
  void judge_range(const ReplyHead& head);
  void add_secret(const std::string& name, Attempt& attempt) const;
  std::optional<Deadline> follow(const Ending& ending);
  std::optional<Deadline> retry(const std::string& problem);
  void refuse(const std::string& problem);
  void finish();

  Request request_;
  const std::shared_ptr<const HttpOptions> options_;
  const std::shared_ptr<Tally> tally_;
  const Bucket* bucket_ = nullptr;
  std::atomic<bool> done_{false};
  std::atomic<bool> hurried_{false};
  std::atomic<bool> abandoned_{false};
  std::mutex body_mutex_;
  std::string body_;

  std::string url_;
  bool trusted_ = true;  // No redirect has left the first host.
  size_t redirects_ = 0;
  size_t failures_ = 0;
  Clock::duration time_left_;
  Deadline deadline_ = kNever;
  ReplyHead head_;
  ObjectVersion version_;
  uint64_t position_;     // Of the next byte wanted.
  uint64_t milestone_;    // The position when progress was last seen.
  uint64_t to_skip_ = 0;  // Of this reply.
  std::optional<std::string> problem_;
};

}  // namespace fastread
