#include "net/transfer.h"

#include <algorithm>
#include <charconv>

#include "base/hash.h"
#include "net/secrets.h"
#include "net/url.h"

namespace fastread {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstBackOff{250};
constexpr size_t kMostDoublings = 6;
// An error page is read, so that its connection can be used again; but not a long one.
constexpr uint64_t kMostUnwantedBytes = 64 * kKiB;
// A range has no limit on its whole time. This much must come within each timeout.
constexpr uint64_t kProgressBytes = 64 * kKiB;
constexpr size_t kStreamPiece = kMiB;
constexpr size_t kMostStreamBytes = 8 * kMiB;

bool is_success(long status) { return status / 100 == 2; }

bool is_transient(long status) { return status == 408 || status == 429 || status / 100 == 5; }

std::string status_problem(long status) {
  const char* cure = "check the URL";
  if (status == 401 || status == 403)
    cure = "check the credentials, and that they have not expired";
  if (status == 404 || status == 410) cure = "nothing is there; mend or remove the URL";
  if (is_transient(status)) cure = "try again later, or with more retries or fewer connections";
  return concat("the server answered ", status, "; ", cure);
}

uint64_t number_after(std::string_view text, char mark) {
  uint64_t number = kUnknownSize;
  if (const size_t at = text.find(mark); at != std::string_view::npos) {
    std::from_chars(text.data() + at + 1, text.data() + text.size(), number);
  }
  return number;
}

bool differ(const ObjectVersion& a, const ObjectVersion& b) {
  if (a.size != b.size && a.size != kUnknownSize && b.size != kUnknownSize) return true;
  if (!a.etag.empty() && !b.etag.empty()) return a.etag != b.etag;
  return !a.last_modified.empty() && !b.last_modified.empty() && a.last_modified != b.last_modified;
}

constexpr const char* kChanged =
    "the object has changed since it was first opened; finish writing it, then make the source "
    "again";

}  // namespace

Transfer::Transfer(Request request, std::shared_ptr<const HttpOptions> options,
                   std::shared_ptr<Tally> tally)
    : request_(std::move(request)),
      options_(std::move(options)),
      tally_(std::move(tally)),
      time_left_(options_->timeout),
      position_(request_.begin),
      milestone_(position_) {
  ++tally_->unfinished;
  body_.swap(request_.spare);
  body_.clear();
  for (const Bucket& bucket : options_->buckets) {
    if (trimmed(request_.url).starts_with(bucket.prefix)) bucket_ = &bucket;
  }
  start_over();
}

Transfer::~Transfer() { tally_->bytes -= body_.size(); }

Bytes Transfer::content() const {
  if (problem_) throw Fault(*problem_);
  return as_bytes(body_);
}

bool Transfer::has_more() {
  const std::scoped_lock lock(body_mutex_);
  return done() || (request_.kind == Request::kStream && body_.size() >= kStreamPiece);
}

std::string Transfer::take() {
  const std::scoped_lock lock(body_mutex_);
  if (body_.empty() && problem_) throw Fault(*problem_);
  tally_->bytes -= body_.size();
  return std::exchange(body_, {});
}

bool Transfer::held_back() {
  if (request_.kind == Request::kWhole) return !hurried_ && tally_->full();
  const std::scoped_lock lock(body_mutex_);
  return request_.kind == Request::kStream && body_.size() >= kMostStreamBytes;
}

// Redirects are followed anew, since they often lead to a URL that soon expires.
void Transfer::start_over() {
  const std::string_view url = trimmed(request_.url);
  url_ = bucket_ != nullptr ? bucket_->base + escaped_name(url.substr(bucket_->prefix.size()))
                            : escaped_url(url);
  trusted_ = true;
  redirects_ = 0;
}

Attempt Transfer::begin() {
  const bool whole = request_.kind == Request::kWhole;
  Attempt attempt{.url = url_,
                  .headers = options_->headers,
                  .bulk = !whole,
                  .literal_path = bucket_ != nullptr};
  if (trusted_ && !options_->secret.empty()) add_secret(options_->secret, attempt);
  if (trusted_ && bucket_ != nullptr && !bucket_->anonymous) add_secret(bucket_->base, attempt);
  if (whole) {
    tally_->bytes -= body_.size();
    body_.clear();
    position_ = 0;
  } else {
    if (redirects_ == 0) time_left_ = options_->timeout;
    if (position_ != 0 || request_.end != kUnknownSize) {
      attempt.range = concat(position_, '-');
      if (request_.end != kUnknownSize) attempt.range += std::to_string(request_.end - 1);
    }
  }
  head_ = {};
  resume();
  return attempt;
}

void Transfer::add_secret(const std::string& name, Attempt& attempt) const {
  std::shared_ptr<const Secret> secret = find_secret(name);
  const bool s3 = bucket_ != nullptr && name == bucket_->base && !bucket_->region.empty();
  if (!secret && s3) secret = aws_secret_from_environment();
  if (!secret) {
    throw Fault(
        "the source's credentials are not stored in graphs, and this process lacks them; make the "
        "source in this process, or for S3 set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  attempt.headers.insert(attempt.headers.end(), secret->headers.begin(), secret->headers.end());
  if (!s3) return;
  attempt.aws_region = bucket_->region;
  attempt.aws_key = secret->aws_key;
  attempt.aws_secret = secret->aws_secret;
}

void Transfer::receive_head(const ReplyHead& head) {
  head_ = head;
  to_skip_ = is_success(head.status) ? 0 : kMostUnwantedBytes;
  if (request_.kind != Request::kWhole) {
    judge_range(head);
  } else if (head.status == 206) {
    refuse("the server sent only a part of the file; remove any Range header");
  }
  if (!is_success(head.status) || request_.kind == Request::kStream) return;
  const uint64_t most =
      request_.kind == Request::kWhole ? options_->max_bytes : request_.end - request_.begin;
  const uint64_t length = head.length.value_or(0);
  if (request_.kind == Request::kWhole && length > most) {
    refuse(concat("the file has ", length, " bytes, over the limit of ", most,
                  "; if it is wanted, raise max_bytes"));
    return;
  }
  const std::scoped_lock lock(body_mutex_);
  body_.reserve(std::min(length, most));
}

void Transfer::judge_range(const ReplyHead& head) {
  if (head.status == 416) {  // The object ends before the range begins.
    version_ = {.size = position_};
    if (request_.version && request_.version->size != kUnknownSize) refuse(kChanged);
  }
  if (!is_success(head.status)) return;
  const bool part = head.status == 206;
  version_ = {part ? number_after(head.content_range, '/') : head.length.value_or(kUnknownSize),
              head.etag, head.last_modified};
  version_.ranges = part && version_.size != kUnknownSize;
  const uint64_t first = part ? number_after(head.content_range, ' ') : 0;
  if (request_.version && differ(*request_.version, version_)) {
    refuse(kChanged);
  } else if (first > position_) {
    refuse("the server sent another range than was asked for; serve the file another way");
  } else {
    to_skip_ = position_ - first;
  }
}

Transfer::Flow Transfer::receive(Bytes data) {
  if (abandoned_ || problem_) return Flow::kStop;
  const bool whole = request_.kind == Request::kWhole;
  if (is_success(head_.status) && held_back()) {
    time_left_ = std::exchange(deadline_, kNever) - Clock::now();
    return Flow::kPause;
  }
  const uint64_t skipped = std::min<uint64_t>(to_skip_, data.size());
  to_skip_ -= skipped;
  if (!is_success(head_.status)) return to_skip_ == 0 ? Flow::kStop : Flow::kGoOn;
  data = data.subspan(skipped);
  if (whole && position_ + data.size() > options_->max_bytes) {
    refuse(concat("the file is over the limit of ", options_->max_bytes,
                  " bytes; if it is wanted, raise max_bytes"));
    return Flow::kStop;
  }
  const Bytes wanted = data.first(std::min<uint64_t>(data.size(), request_.end - position_));
  std::unique_lock lock(body_mutex_);
  body_ += as_text(wanted);
  tally_->bytes += wanted.size();
  const bool piece_ready = request_.kind == Request::kStream && body_.size() >= kStreamPiece;
  lock.unlock();
  if (piece_ready) tally_->progress.notify_all();
  position_ += wanted.size();
  if (!whole && (skipped != 0 || position_ - milestone_ >= kProgressBytes)) {
    deadline_ = Clock::now() + options_->timeout;
    if (std::exchange(milestone_, position_) != position_) failures_ = 0;
  }
  return wanted.size() == data.size() ? Flow::kGoOn : Flow::kStop;
}

std::optional<Deadline> Transfer::end(const Ending& ending) {
  if (deadline_ != kNever) time_left_ = std::exchange(deadline_, kNever) - Clock::now();
  const bool whole = request_.kind == Request::kWhole;
  const bool replied = ending.kind == Ending::kReplied;
  const bool sound = is_success(head_.status) || (!whole && head_.status == 416);
  const uint64_t last = std::min(request_.end, version_.size);
  const bool ran_out = replied && to_skip_ == 0 && (whole || version_.size == kUnknownSize);
  if (problem_ || abandoned_ || (sound && (ran_out || (!whole && position_ >= last)))) {
    finish();
  } else if (replied && !ending.location.empty()) {
    return follow(ending);
  } else if (replied && sound) {
    return retry("the server's reply was shorter than it should be; try again later");
  } else if (replied && is_transient(head_.status)) {
    return retry(status_problem(head_.status));
  } else if (ending.kind == Ending::kBroken) {
    return retry(ending.problem);
  } else if (ending.kind == Ending::kTimedOut) {
    const std::string problem =
        concat(whole ? "the download took over " : "the download stalled for ",
               std::chrono::duration<double>(options_->timeout).count(),
               " seconds; if the server is just slow, raise the timeout");
    if (!whole) return retry(problem);
    fail(problem);
  } else {
    fail(replied ? status_problem(head_.status) : ending.problem);
  }
  return std::nullopt;
}

std::optional<Deadline> Transfer::follow(const Ending& ending) {
  if (++redirects_ > options_->redirects) {
    fail(concat("the URL redirects over ", options_->redirects, " times; give its last address"));
    return std::nullopt;
  }
  url_ = escaped_url(ending.location);
  trusted_ = trusted_ && ending.same_origin;
  return Clock::now();
}

std::optional<Deadline> Transfer::retry(const std::string& problem) {
  const Clock::duration longest = kFirstBackOff * (1 << std::min(failures_, kMostDoublings));
  // Jitter keeps the downloads that failed together from coming back together.
  const auto now = static_cast<uint64_t>(Clock::now().time_since_epoch().count());
  const Clock::duration jitter(below(mix(now), static_cast<uint64_t>(longest.count() / 2)));
  const Clock::duration pause = std::max(longest / 2, head_.retry_after) + jitter;
  const bool in_time = request_.kind == Request::kWhole ? pause < time_left_
                                                        : head_.retry_after <= options_->timeout;
  if (++failures_ > options_->retries || !in_time) {
    fail(failures_ == 1 ? problem : concat("after ", failures_, " tries, ", problem));
    return std::nullopt;
  }
  time_left_ -= pause;
  start_over();
  return Clock::now() + pause;
}

void Transfer::refuse(const std::string& problem) {
  const std::scoped_lock lock(body_mutex_);
  problem_ = problem;
}

void Transfer::fail(const std::string& problem) {
  refuse(problem);
  finish();
}

void Transfer::finish() {
  if (problem_ && request_.kind == Request::kWhole) {
    tally_->bytes -= body_.size();
    std::string().swap(body_);
  }
  --tally_->unfinished;
  done_ = true;
  tally_->progress.notify_all();
}

}  // namespace fastread
