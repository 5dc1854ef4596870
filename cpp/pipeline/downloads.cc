#include "pipeline/downloads.h"

#include <deque>

#include "net/downloader.h"

namespace fastread {
namespace {

// Dead links take no bytes, so the bound on bytes alone would let them pile up.
constexpr size_t kMostRowsAhead = 32 * kKiB;

class DownloadedRows final : public Rows {
 public:
  DownloadedRows(std::unique_ptr<Rows> rows, const Source& source, Downloader& downloader)
      : rows_(std::move(rows)), records_(rows_->size()) {
    rows_->locate(0, records_);
    for (RecordRef& record : records_) {
      const std::string_view url = source.url_to_download(record);
      if (url.empty()) continue;
      downloads_.push_back(downloader.start({std::string(url)}));
      record.data = as_record_data(*downloads_.back());
    }
  }

  size_t size() const override { return rows_->size(); }
  uint64_t bytes() const override { return rows_->bytes(); }
  uint64_t draws(size_t row) const override { return rows_->draws(row); }
  void locate(size_t first, std::span<RecordRef> out) const override {
    std::ranges::copy(std::span(records_).subspan(first, out.size()), out.begin());
  }

  void hurry(const Downloader& downloader) const {
    for (const Download& download : downloads_) download->hurry();
    downloader.nudge();
  }

  bool done() {
    while (known_done_ < downloads_.size() && downloads_[known_done_]->done()) ++known_done_;
    return known_done_ == downloads_.size();
  }

 private:
  std::unique_ptr<Rows> rows_;
  std::vector<RecordRef> records_;
  std::vector<Download> downloads_;
  size_t known_done_ = 0;
};

// It stays two rounds of connections ahead. While the front batch is waiting for a slow reply it
// goes further, so that the connections keep busy.
class DownloadFeed final : public Feed {
 public:
  DownloadFeed(std::unique_ptr<Feed> feed, const Source& source, const LoaderOptions& options,
               Stats& stats)
      : feed_(std::move(feed)),
        source_(source),
        stats_(stats),
        endless_(options.endless),
        usual_depth_(2 * source.downloads()->options().connections),
        downloader_(*source.downloads()) {}

  std::unique_ptr<Rows> next() override {
    if (ahead_.empty()) extend();
    if (DownloadedRows* front = ahead_.front().get()) {
      front->hurry(downloader_);
      Stopwatch watch;
      for (bool done = false; !done;) {
        while (may_extend(front->done())) extend();
        downloader_.tally().progress.wait([&] {
          done = front->done();
          return done || may_extend(false) || cancelled_;
        });
        if (cancelled_) throw Cancelled();
      }
      stats_.ns(Stage::kDownload).add(watch.lap());
      rows_ahead_ -= front->size();
    }
    std::unique_ptr<Rows> rows = std::move(ahead_.front());
    ahead_.pop_front();
    return rows;
  }

  void cancel() override {
    cancelled_ = true;
    downloader_.tally().progress.notify_all();
  }

  bool pauses_between_epochs() const override { return !endless_; }

 private:
  bool may_extend(bool front_done) const {
    const Tally& tally = downloader_.tally();
    return (endless_ || ahead_.back()) && !tally.full() && tally.unfinished < usual_depth_ &&
           rows_ahead_ - ahead_.front()->size() < (front_done ? usual_depth_ : kMostRowsAhead);
  }

  void extend() {
    std::unique_ptr<Rows> rows = feed_->next();
    rows_ahead_ += rows ? rows->size() : 0;
    ahead_.push_back(rows ? std::make_unique<DownloadedRows>(std::move(rows), source_, downloader_)
                          : nullptr);
  }

  std::unique_ptr<Feed> feed_;
  const Source& source_;
  Stats& stats_;
  bool endless_;
  size_t usual_depth_;
  Downloader downloader_;
  std::deque<std::unique_ptr<DownloadedRows>> ahead_;  // Null for the end of an epoch.
  size_t rows_ahead_ = 0;
  std::atomic<bool> cancelled_{false};
};

}  // namespace

std::unique_ptr<Feed> with_downloads(std::unique_ptr<Feed> feed, const Source& source,
                                     const LoaderOptions& options, Stats& stats) {
  if (source.downloads() == nullptr) return feed;
  return std::make_unique<DownloadFeed>(std::move(feed), source, options, stats);
}

std::unique_ptr<Rows> with_downloads(std::unique_ptr<Rows> rows, const Source& source,
                                     const Poll& poll) {
  if (source.downloads() == nullptr) return rows;
  Downloader downloader(*source.downloads());
  auto downloaded = std::make_unique<DownloadedRows>(std::move(rows), source, downloader);
  downloaded->hurry(downloader);
  downloader.wait([&] { return downloaded->done(); }, poll);
  return downloaded;
}

}  // namespace fastread
