// What a journal keeps when its process, its disk or its power fails.

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "baton/base/testing/testing.h"
#include "baton/journal/journal.h"

namespace baton {
namespace {

Entry Numbered(int number) {
  return {{.kind = "k", .input = JsonText::Of(number), .label = "é😀"},
          Outcome::Finished(JsonText::Of("\"report\"\n"))};
}

std::vector<int> Numbers(const std::string& path) {
  std::vector<int> numbers;
  const auto add = [&](const Entry& entry) {
    numbers.push_back(std::stoi(entry.call.input.str()));
  };
  EXPECT_THAT(ReadJournal(path, add), IsOk());
  return numbers;
}

// Fails its Nth operation, a write after half of it, and knows what a power cut would leave.
class FaultyDisk : public Disk {
 public:
  FaultyDisk(int fail_at, bool for_good) : fail_at_(fail_at), for_good_(for_good) {}

  absl::Status Append(int fd, std::string_view data) override {
    const absl::Status status = Next();
    Disk::Append(fd, status.ok() ? data : data.substr(0, data.size() / 2)).IgnoreError();
    return status;
  }
  absl::Status Sync(int fd) override {
    const absl::Status status = Next();
    // As in Linux, pages that failed to be written are not tried again.
    dropped_pages_ |= !status.ok();
    if (!dropped_pages_) synced_size_ = lseek(fd, 0, SEEK_END);
    return status;
  }
  absl::Status Truncate(int fd, uint64_t size) override {
    const absl::Status status = Next();
    return status.ok() ? Disk::Truncate(fd, size) : status;
  }
  absl::Status SyncName(const std::string&) override {
    const absl::Status status = Next();
    named_ |= status.ok();
    return status;
  }
  absl::Status Save(const std::string&, std::string_view) override { return Next(); }

  bool failed() const { return operations_ >= fail_at_; }
  void CutPower(const std::string& path) const {
    EXPECT_EQ(truncate(path.c_str(), named_ ? synced_size_ : 0), 0);
  }

 private:
  absl::Status Next() {
    ++operations_;
    const bool fail = operations_ == fail_at_ || (for_good_ && failed());
    return fail ? absl::ResourceExhaustedError("disk full") : absl::OkStatus();
  }

  int fail_at_;
  bool for_good_;
  int operations_ = 0;
  off_t synced_size_ = 0;
  bool dropped_pages_ = false;
  bool named_ = false;
};

TEST(Crash, AJournalCutAtAnyByteKeepsItsWholeEntriesAndTakesMore) {
  const TestDirectory dir;
  const std::string path = dir.Path("journal");
  std::vector<size_t> ends;
  for (int i = 0; i < 3; ++i) {
    const auto journal = GetValueOrDie(Journal::Open(path));
    if (i > 0) {
      ASSERT_THAT(journal->Begin({Numbered(i).call, {.launch_id = "t"}}), IsOk());
    }
    ASSERT_THAT(journal->Append(Numbered(i), {"t"}), IsOk());
    ends.push_back(dir.Read("journal").size() - 1);
  }
  const std::string whole = dir.Read("journal");
  for (size_t size = 0; size <= whole.size(); ++size) {
    dir.Write("journal", whole.substr(0, size));
    std::vector<int> expected;
    for (int i = 0; i < 3 && ends[i] <= size; ++i) expected.push_back(i);
    FaultyDisk quick(INT_MAX, false);
    const auto journal = GetValueOrDie(Journal::Open(path, quick));
    ASSERT_EQ(journal->GetHistory().value().entries, expected.size()) << size;
    ASSERT_THAT(journal->Append(Numbered(9)), IsOk());
    expected.push_back(9);
    ASSERT_EQ(Numbers(path), expected) << size;
  }
}

TEST(Crash, NothingAcknowledgedIsLostWhicheverOperationFails) {
  for (int variant = 0; variant < 8; ++variant) {
    const bool for_good = variant & 1, power_cut = variant & 2, torn = variant & 4;
    for (int fail_at = 1;; ++fail_at) {
      SCOPED_TRACE(testing::Message() << "variant " << variant << ", operation " << fail_at);
      const TestDirectory dir;
      const std::string path = dir.Write("journal", torn ? "{\"v\":1}\n{\"v\":1,\"e" : "");
      FaultyDisk disk(fail_at, for_good);
      std::vector<int> acknowledged;
      size_t begun = 0;
      if (const auto journal = Journal::Open(path, disk); journal.ok()) {
        for (int i = 0; i < 4; ++i) {
          if ((*journal)->Append(Numbered(i)).ok()) acknowledged.push_back(i);
          const Intent intent{Numbered(i).call, {.launch_id = std::to_string(i)}, "", true};
          if ((*journal)->Begin(intent).ok()) ++begun;
        }
      }
      if (power_cut) disk.CutPower(path);
      const auto journal = GetValueOrDie(Journal::Open(path));
      EXPECT_THAT(Numbers(path), testing::IsSupersetOf(acknowledged));
      EXPECT_GE(journal->GetHistory().value().unfinished.size(), begun);
      EXPECT_THAT(journal->Append(Numbered(9)), IsOk());
      if (disk.failed()) continue;
      EXPECT_EQ(acknowledged.size(), 4);
      break;
    }
  }
}

TEST(Crash, AppendsThatArriveDuringASyncShareTheNext) {
  static constexpr int kWriters = 16;
  // Holds each sync until every writer has written.
  struct SlowDisk : Disk {
    absl::Status Append(int fd, std::string_view data) override {
      const std::lock_guard lock(mutex);
      ++appends;
      written.notify_all();
      return Disk::Append(fd, data);
    }
    absl::Status Sync(int) override {
      std::unique_lock lock(mutex);
      written.wait(lock, [&] { return appends == kWriters; });
      ++syncs;
      return absl::OkStatus();
    }
    std::mutex mutex;
    std::condition_variable written;
    int appends = 0;
    int syncs = 0;
  } disk;
  const TestDirectory dir;
  const auto journal = GetValueOrDie(Journal::Open(dir.Path("journal"), disk));
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int i = 0; i < kWriters; ++i) {
    writers.emplace_back([&, i] { EXPECT_THAT(journal->Append(Numbered(i)), IsOk()); });
  }
  writers.clear();
  EXPECT_THAT(disk.syncs, testing::AnyOf(1, 2));
  EXPECT_EQ(Numbers(dir.Path("journal")).size(), kWriters);
}

}  // namespace
}  // namespace baton
