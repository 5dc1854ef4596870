#include "loader/downloads.h"

#include <deque>

#include "source/file_list.h"

namespace fastread {
namespace {

// Dead links take no bytes, so the bound on bytes alone would let them pile up.
constexpr size_t kMostRowsAhead = 32 * kKiB;

// A downloader for each store that has URLs, with that store's options. They share one memory
// bound, which is the smallest of theirs.
class Downloaders {
 public:
  struct Entry {
    const FileList* list = nullptr;  // Null for a store with no URL.
    std::unique_ptr<Downloader> downloader;
  };

  explicit Downloaders(const Reader& reader) {
    for (const Reader::Branch& branch : reader.branches()) {
      std::vector<Entry>& entries = branches_.emplace_back(branch.stores.size());
      for (size_t store = 0; store < entries.size(); ++store) {
        const FileList* list = as_url_list(*branch.stores[store]);
        if (list == nullptr) continue;
        entries[store] = {
            list, std::make_unique<Downloader>(*list->http(), all_.empty() ? nullptr : all_[0])};
        all_.push_back(entries[store].downloader.get());
        connections_ += list->http()->options().connections;
        buffer_bytes_ = std::min(buffer_bytes_, list->http()->options().buffer_bytes);
      }
    }
  }

  size_t branches() const { return branches_.size(); }
  std::span<const Entry> of(size_t branch) const { return branches_[branch]; }
  const Downloader& any() const { return *all_[0]; }
  size_t connections() const { return connections_; }
  uint64_t buffer_bytes() const { return buffer_bytes_; }

 private:
  std::vector<std::vector<Entry>> branches_;
  std::vector<const Downloader*> all_;
  size_t connections_ = 0;
  uint64_t buffer_bytes_ = UINT64_MAX;
};

// A batch's rows, together with the downloads of those that are URLs. Until done(), only the thread
// that made the rows may use them, and the Downloaders must exist.
class DownloadedRows final : public Rows {
 public:
  DownloadedRows(std::unique_ptr<Rows> rows, const Downloaders& downloaders)
      : rows_(std::move(rows)),
        records_(downloaders.branches()),
        budget_(downloaders.any().shared_budget()),
        bytes_(rows_->bytes()) {
    for (size_t branch = 0; branch < records_.size(); ++branch) {
      const std::span stores = downloaders.of(branch);
      if (std::ranges::none_of(stores, [](const auto& store) { return store.list != nullptr; }))
        continue;
      records_[branch].resize(rows_->size());
      rows_->locate(branch, 0, records_[branch]);
      for (RecordRef& record : records_[branch]) {
        const auto& [list, downloader] = stores[record.store];
        const std::string_view url = list != nullptr ? list->url_to_download(record) : "";
        if (url.empty()) continue;
        files_.push_back({url, &record, downloader.get(), nullptr});
        bytes_ -= std::min(bytes_, record.size);
      }
    }
  }
  DownloadedRows(const DownloadedRows&) = delete;
  DownloadedRows& operator=(const DownloadedRows&) = delete;

  ~DownloadedRows() override {
    files_.clear();
    if (undecoded_) --budget_->undecoded_batches;
    budget_->announce_change();
  }

  size_t size() const override { return rows_->size(); }
  uint64_t bytes() const override { return bytes_; }
  uint64_t owned_bytes() const override { return rows_->owned_bytes(); }
  uint64_t draws(size_t row) const override { return rows_->draws(row); }
  void locate(size_t branch, size_t first, std::span<RecordRef> out) const override {
    if (records_[branch].empty()) return rows_->locate(branch, first, out);
    std::ranges::copy(std::span(records_[branch]).subspan(first, out.size()), out.begin());
  }

  // Counts these rows as undecoded until note_decoded().
  void hand_out() {
    undecoded_ = true;
    ++budget_->undecoded_batches;
  }
  void note_decoded() const noexcept override {
    if (!std::exchange(undecoded_, false)) return;
    --budget_->undecoded_batches;
    budget_->announce_change();
  }

  // Starts downloads in order while the budget has room. Returns true if none is left to start.
  bool start_within_budget() {
    for (; started_ < files_.size(); ++started_) {
      UrlFile& file = files_[started_];
      if (!file.needs_start()) continue;
      const uint64_t bytes = file.download ? file.download->room_wanted() : budget_->likely_bytes();
      if (!budget_->has_room_for(bytes)) return false;
      file.start(/*droppable=*/true, bytes);
    }
    return true;
  }

  // Starts or goes on with every download, even past the budget.
  void start_all() {
    if (std::exchange(started_all_, true)) return;
    for (UrlFile& file : std::span(files_).subspan(known_done_)) {
      if (file.download) file.download->prioritize();
      if (file.needs_start()) file.start(/*droppable=*/false, budget_->likely_bytes());
    }
  }

  // Makes the two functions that start downloads look for those that were dropped.
  void note_drops() {
    started_ = known_done_;
    started_all_ = false;
  }

  bool done() {
    for (; known_done_ < files_.size(); ++known_done_) {
      const auto& [url, record, downloader, download] = files_[known_done_];
      if (!download || !download->done() || download->room_wanted() != 0) return false;
      record->download = download.get();
      record->size = download->content_size();
      bytes_ += record->size;
    }
    return true;
  }

 private:
  struct UrlFile {
    bool needs_start() const {
      return !download || (download->done() && download->room_wanted() != 0);
    }
    void start(bool droppable, uint64_t bytes) {
      download = downloader->start(
          {.url = std::string(url), .droppable = droppable, .reserved_bytes = bytes});
    }

    std::string_view url;
    RecordRef* record;
    Downloader* downloader;
    Download download;
  };

  std::unique_ptr<Rows> rows_;
  std::vector<std::vector<RecordRef>> records_;  // Empty for a branch with no URL.
  std::shared_ptr<DownloadBudget> budget_;
  uint64_t bytes_;
  std::vector<UrlFile> files_;
  size_t started_ = 0;
  size_t known_done_ = 0;
  bool started_all_ = false;
  mutable bool undecoded_ = false;
};

// Keeps twice as many downloads started as there are connections, as far as the budget has room.
// While the front batch waits for a slow reply it goes further ahead, so that the connections stay
// busy.
//
// The front batch may go past the budget only once all earlier batches are decoded. So at most one
// batch is ever past it, and no budget is too small.
class DownloadFeed final : public Feed {
 public:
  DownloadFeed(std::unique_ptr<Feed> feed, const Reader& reader, const LoaderOptions& options,
               Stats& stats, const MemoryBudget& memory, uint64_t memory_parts)
      : feed_(std::move(feed)),
        stats_(stats),
        memory_(memory),
        memory_parts_(memory_parts),
        endless_(options.endless),
        downloaders_(reader),
        budget_(downloaders_.any().budget()),
        usual_depth_(2 * downloaders_.connections()) {}

  StepRows next() override {
    budget_.most_bytes = std::min(downloaders_.buffer_bytes(), memory_part());
    if (ahead_.empty()) extend();
    if (DownloadedRows* front = ahead_.front().rows.get()) {
      Stopwatch watch;
      download(*front);
      stats_.ns(Phase::kDownload).add(watch.lap());
      rows_ahead_ -= front->size();
      owned_bytes_ahead_ -= front->owned_bytes();
      front->hand_out();
    }
    StepRows step{std::move(ahead_.front().rows), ahead_.front().end};
    ahead_.pop_front();
    steps_started_ -= std::min<size_t>(steps_started_, 1);
    return step;
  }

  void cancel() override {
    cancelled_ = true;
    feed_->cancel();
    budget_.announce_change();
  }

  bool pauses_between_epochs() const override {
    return !endless_ || feed_->pauses_between_epochs();
  }

 private:
  uint64_t memory_part() const { return memory_.for_reads() / memory_parts_; }

  // Waits for the front batch, and starts later downloads meanwhile.
  void download(DownloadedRows& front) {
    for (;;) {
      const uint64_t changes = budget_.changes;
      if (cancelled_) throw Cancelled();
      look_for_drops();
      if (budget_.undecoded_batches == 0) front.start_all();
      // A stream beside the URLs makes extend() slow, so the front batch may finish meanwhile.
      bool done = front.done();
      for (; start_within_budget() && may_extend(done); done = front.done()) extend();
      if (done) return;
      budget_.progress.wait([&] { return budget_.changes != changes; });
    }
  }

  void look_for_drops() {
    const uint64_t drops = budget_.drops;
    if (std::exchange(drops_seen_, drops) == drops) return;
    steps_started_ = 0;
    for (const Step& step : ahead_) {
      if (step.rows) step.rows->note_drops();
    }
  }

  // Returns true if every step that is ahead has started all of its downloads.
  bool start_within_budget() {
    for (; steps_started_ < ahead_.size(); ++steps_started_) {
      DownloadedRows* rows = ahead_[steps_started_].rows.get();
      if (rows != nullptr && !rows->start_within_budget()) return false;
    }
    return true;
  }

  bool may_extend(bool front_done) const {
    return (endless_ || ahead_.back().rows) && budget_.unfinished < usual_depth_ &&
           owned_bytes_ahead_ <= memory_part() &&
           rows_ahead_ - ahead_.front().rows->size() < (front_done ? usual_depth_ : kMostRowsAhead);
  }

  // Looks up the URLs of one more step.
  void extend() {
    auto [rows, end] = feed_->next();
    rows_ahead_ += rows ? rows->size() : 0;
    owned_bytes_ahead_ += rows ? rows->owned_bytes() : 0;
    ahead_.push_back(
        {rows ? std::make_unique<DownloadedRows>(std::move(rows), downloaders_) : nullptr, end});
  }

  struct Step {
    std::unique_ptr<DownloadedRows> rows;  // Null for the end of an epoch.
    uint64_t end;
  };

  std::unique_ptr<Feed> feed_;
  Stats& stats_;
  const MemoryBudget& memory_;
  uint64_t memory_parts_;
  bool endless_;
  Downloaders downloaders_;
  DownloadBudget& budget_;
  size_t usual_depth_;
  std::deque<Step> ahead_;
  size_t rows_ahead_ = 0;
  uint64_t owned_bytes_ahead_ = 0;  // Of the streamed records beside the URLs.
  size_t steps_started_ = 0;  // This many steps at the front of ahead_ have no download to start.
  uint64_t drops_seen_ = 0;
  std::atomic<bool> cancelled_{false};
};

}  // namespace

std::unique_ptr<Feed> with_downloads(std::unique_ptr<Feed> feed, const Reader& reader,
                                     const LoaderOptions& options, Stats& stats,
                                     const MemoryBudget& memory, uint64_t memory_parts) {
  if (!reader.has_url_lists()) return feed;
  return std::make_unique<DownloadFeed>(std::move(feed), reader, options, stats, memory,
                                        memory_parts);
}

std::unique_ptr<Rows> with_downloads(std::unique_ptr<Rows> rows, const Reader& reader,
                                     const Poll& poll) {
  if (!reader.has_url_lists()) return rows;
  const Downloaders downloaders(reader);
  auto downloaded = std::make_unique<DownloadedRows>(std::move(rows), downloaders);
  downloaded->start_all();
  downloaders.any().wait([&] { return downloaded->done(); }, poll);
  return downloaded;
}

}  // namespace fastread
