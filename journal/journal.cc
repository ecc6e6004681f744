#include "baton/journal/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "baton/base/file_util.h"
#include "baton/base/mutex.h"
#include "baton/base/status.h"
#include "baton/journal/launch_table.h"
#include "baton/journal/log_reader.h"
#include "baton/journal/log_writer.h"
#include "baton/journal/record_codec.h"
#include "baton/journal/replay_index.h"

namespace baton {
namespace {

using namespace journal_internal;

// In the order that a claim prefers them.
constexpr Outcome::Kind kReplayableKinds[] = {Outcome::Kind::kFinished, Outcome::Kind::kSkipped};

// Collects the replayable entries of one part of a file. Aligned, so that the threads of different
// parts share no cache line.
struct alignas(64) EntryCollector {
  void Add(const Record& record, Extent extent) {
    if (!record.is_entry() || !std::ranges::contains(kReplayableKinds, record.kind)) return;
    identity.clear();
    record.call.AppendIdentity(identity);
    entries.push_back({HashIdentity(identity, record.kind), extent});
  }

  std::string identity;
  ReplayableEntries entries;
};

// Makes the file end with a whole line, and returns its size.
absl::StatusOr<uint64_t> RepairTail(Disk& disk, int fd, const std::string& path,
                                    std::optional<uint64_t> torn_at) {
  uint64_t size = lseek(fd, 0, SEEK_END);
  if (torn_at && !path.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string tail, ReadAt(fd, *torn_at, size - *torn_at));
    int number = 1;
    while (PathExists(absl::StrCat(path, ".torn-", number))) ++number;
    ABSL_RETURN_IF_ERROR(disk.Save(absl::StrCat(path, ".torn-", number), tail));
  }
  if (torn_at) {
    size = *torn_at;
    ABSL_RETURN_IF_ERROR(disk.Truncate(fd, size));
  }
  if (size > 0 && ReadAt(fd, size - 1, 1).value_or("") != "\n") {
    ABSL_RETURN_IF_ERROR(disk.Append(fd, "\n"));
    ++size;
  }
  // Also if nothing changed: the last writer may have crashed before its sync, and an entry that
  // is replayed must be durable.
  if (size > 0) {
    ABSL_RETURN_IF_ERROR(disk.Sync(fd));
  }
  if (!path.empty()) {
    ABSL_RETURN_IF_ERROR(disk.SyncName(path));
  }
  return size;
}

absl::StatusOr<Fd> CreateMemoryFile() {
  Fd file(memfd_create("journal", MFD_CLOEXEC));
  if (!file.valid() || fcntl(file.get(), F_SETFL, O_APPEND) != 0) {
    return ErrnoError("cannot create a journal in memory");
  }
  return file;
}

absl::Status LockJournalFile(int fd, const std::string& path) {
  const absl::StatusOr<bool> locked = TryLock(fd);
  if (!locked.ok()) return AnnotateStatus("journal " + path, locked.status());
  return *locked ? absl::OkStatus()
                 : RefusalError("journal ", path, " is locked by another writer");
}

RecordEffect GetEffect(const LaunchEndRecord& end) {
  if (end.launch_id.empty()) return {};
  return {end.in_doubt ? LaunchEvent::kDoubt : LaunchEvent::kEnd, end.launch_id};
}

}  // namespace

class Journal::State {
 public:
  class IndexCursor;

  static absl::StatusOr<std::unique_ptr<Journal>> Load(Fd file, std::string path, Disk& disk,
                                                       RecordVisitor observer);

  // Closing would not unlock if another thread has just forked.
  ~State() { flock(file.get(), LOCK_UN); }

  absl::Status AddContext(const absl::Status& status) const {
    return AnnotateStatus("journal " + path, status);
  }

  absl::Status Write(std::string_view line, const RecordEffect& effect,
                     Durability durability = Durability::kSynced) {
    const absl::StatusOr<Extent> extent = writer->Append(line, durability);
    if (!extent.ok()) return AddContext(extent.status());
    const MutexLock lock(mutex);
    table.ApplyRecord(effect, *extent);
    if (!observer) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const JsonDoc doc, JsonDoc::Parse(line, kMaxLineDepth));
    ABSL_ASSIGN_OR_RETURN(const Record record, Record::Parse(doc.root()));
    observer(record, *extent);
    return absl::OkStatus();
  }

  Fd file;
  std::string path;
  std::unique_ptr<LogWriter> writer;
  std::unique_ptr<Cursor> default_cursor;

  Mutex mutex;
  LaunchTable table ABSL_GUARDED_BY(mutex);
  RecordVisitor observer ABSL_GUARDED_BY(mutex);
  absl::flat_hash_set<std::string> acquired_launches ABSL_GUARDED_BY(mutex);
  bool is_locked ABSL_GUARDED_BY(mutex) = true;

  Mutex replay_mutex;
  // Those in the first `indexed_size` bytes of the file.
  ReplayableEntries replayable_entries ABSL_GUARDED_BY(replay_mutex);
  uint64_t indexed_size ABSL_GUARDED_BY(replay_mutex) = 0;
};

class Journal::State::IndexCursor final : public Cursor {
 public:
  IndexCursor(State& state, size_t entry_count) : state_(state), entry_count_(entry_count) {}

  absl::StatusOr<std::optional<Claimed>> Claim(const Call& call) override {
    if (entry_count_ == 0) return std::nullopt;
    const MutexLock lock(state_.replay_mutex);
    if (!index_) index_.emplace(state_.replayable_entries, entry_count_);
    if (index_->empty()) return std::nullopt;
    const std::string identity = GetCallIdentity(call);
    JsonDoc doc;
    absl::StatusOr<Record> record = Record();
    for (const Outcome::Kind kind : kReplayableKinds) {
      // A hash alone never decides a replay.
      const auto has_same_identity = [&](Extent extent) {
        if (record.ok()) record = ReadRecord(state_.file.get(), extent, doc);
        if (!record.ok()) return false;
        std::string recorded_identity;
        record->call.AppendIdentity(recorded_identity);
        return record->kind == kind && recorded_identity == identity;
      };
      const auto index = index_->Remove(HashIdentity(identity, kind), has_same_identity);
      if (!record.ok()) return state_.AddContext(record.status());
      if (index) return Claimed{record->ToEntry(), *index};
    }
    return std::nullopt;
  }

  void Unclaim(const Claimed& claimed) override {
    const MutexLock lock(state_.replay_mutex);
    if (index_) index_->Restore(claimed.index);
  }

 private:
  State& state_;
  const size_t entry_count_;
  // Built at the first claim.
  std::optional<ReplayIndex> index_ ABSL_GUARDED_BY(state_.replay_mutex);
};

absl::StatusOr<std::unique_ptr<Journal>> Journal::State::Load(Fd file, std::string path, Disk& disk,
                                                              RecordVisitor observer) {
  auto state = std::make_unique<State>();
  state->file = std::move(file);
  state->path = std::move(path);
  const int fd = state->file.get();
  EntryCollector parts[kMaxParts];
  const auto collect = [&](int part, const Record& record, Extent extent) {
    parts[part].Add(record, extent);
  };
  const auto collect_and_observe = [&](const Record& record, Extent extent) {
    collect(0, record, extent);
    observer(record, extent);
  };
  ABSL_ASSIGN_OR_RETURN(ScanResult scan, observer
                                             ? ScanRecords(fd, state->path, 0, collect_and_observe)
                                             : ScanRecordsInParts(fd, state->path, collect));
  const absl::StatusOr<uint64_t> size = RepairTail(disk, fd, state->path, scan.torn_at);
  if (!size.ok()) return state->AddContext(size.status());
  state->writer = std::make_unique<LogWriter>(
      disk, fd, state->path, LogWriter::Position{*size, scan.table.totals().record_count});
  {
    const MutexLock lock(state->mutex);
    const MutexLock replay_lock(state->replay_mutex);
    state->table = std::move(scan.table);
    state->observer = std::move(observer);
    for (EntryCollector& part : parts)
      state->replayable_entries.append_range(std::exchange(part.entries, {}));
    state->indexed_size = *size;
    state->default_cursor = std::make_unique<IndexCursor>(*state, state->replayable_entries.size());
  }
  return std::unique_ptr<Journal>(new Journal(std::move(state)));
}

Journal::Journal(std::unique_ptr<State> state) : state_(std::move(state)) {}

Journal::~Journal() {
  const MutexLock lock(state_->mutex);
  const bool all_ended =
      std::ranges::all_of(state_->table.ListOpenLaunches(),
                          [](const auto& launch) { return launch.state == LaunchState::kInDoubt; });
  if (state_->is_locked && !path().empty() && all_ended && CheckFile().ok())
    RemoveTree(GetLaunchRoot());
}

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(const std::string& path, Disk& disk,
                                                       RecordVisitor observer) {
  ABSL_ASSIGN_OR_RETURN(Fd file, baton::Open(path, O_RDWR | O_CREAT | O_APPEND));
  if (struct stat info = {}; fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode)) {
    return RefusalError("journal ", path, " is not a regular file");
  }
  ABSL_RETURN_IF_ERROR(LockJournalFile(file.get(), path));
  return State::Load(std::move(file), GetAbsolutePath(path), disk, std::move(observer));
}

absl::StatusOr<std::unique_ptr<Journal>> Journal::InMemory(const std::vector<Entry>& prior) {
  ABSL_ASSIGN_OR_RETURN(Fd file, CreateMemoryFile());
  for (const Entry& entry : prior) {
    ABSL_RETURN_IF_ERROR(WriteAll(file.get(), EncodeEntry(entry, {})));
  }
  return State::Load(std::move(file), "", Disk::GetDefault(), nullptr);
}

absl::StatusOr<std::unique_ptr<Journal>> Journal::OpenCopy(const std::string& path,
                                                           RecordVisitor observer) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ABSL_ASSIGN_OR_RETURN(Fd file, CreateMemoryFile());
  ABSL_RETURN_IF_ERROR(WriteAll(file.get(), text));
  return State::Load(std::move(file), "", Disk::GetDefault(), std::move(observer));
}

const std::string& Journal::path() const { return state_->path; }

std::string Journal::GetLaunchRoot() const { return path().empty() ? "" : path() + ".launches"; }

absl::StatusOr<std::unique_ptr<Journal::Cursor>> Journal::CreateCursor() {
  const MutexLock lock(state_->replay_mutex);
  if (const uint64_t size = state_->writer->GetWrittenPosition().size;
      size > state_->indexed_size) {
    EntryCollector appended;
    const auto collect = [&](const Record& record, Extent extent) {
      if (extent.offset < size) appended.Add(record, extent);
    };
    ABSL_RETURN_IF_ERROR(
        ScanRecords(state_->file.get(), path(), state_->indexed_size, collect).status());
    state_->replayable_entries.append_range(appended.entries);
    state_->indexed_size = size;
  }
  return std::make_unique<State::IndexCursor>(*state_, state_->replayable_entries.size());
}

absl::StatusOr<std::optional<Journal::Claimed>> Journal::Claim(const Call& call) {
  return state_->default_cursor->Claim(call);
}

absl::Status Journal::Begin(const Intent& intent) {
  return state_->Write(EncodeIntent(intent), {LaunchEvent::kBegin, intent.launch.launch_id},
                       intent.once ? Durability::kSynced : Durability::kCached);
}

absl::Status Journal::SaveResumeToken(const std::string& launch_id, const JsonText& resume_token) {
  const LaunchEvent event =
      resume_token.is_null() ? LaunchEvent::kClearToken : LaunchEvent::kSaveToken;
  return state_->Write(EncodeSuspension(launch_id, resume_token), {event, launch_id});
}

absl::Status Journal::Append(const Entry& entry, const LaunchEndRecord& end) {
  RecordEffect effect = GetEffect(end);
  effect.is_entry = true;
  // EncodeEntry writes an attempt for every finished outcome.
  effect.usage =
      entry.outcome.finished() ? entry.outcome.attempt.value_or(Attempt()) : entry.outcome.attempt;
  return state_->Write(EncodeEntry(entry, end), effect);
}

absl::Status Journal::Close(const LaunchEndRecord& end) {
  RecordEffect effect = GetEffect(end);
  effect.usage = end.usage;
  return state_->Write(EncodeLaunchEnd(end), effect);
}

absl::Status Journal::Annotate(const JsonText& annotation, Durability durability) {
  return state_->Write(EncodeAnnotation(annotation), {}, durability);
}

LaunchState Journal::GetLaunchState(const std::string& launch_id) const {
  const MutexLock lock(state_->mutex);
  return state_->table.GetState(launch_id);
}

bool Journal::HasLaunchInDoubt() const {
  const MutexLock lock(state_->mutex);
  return state_->table.HasLaunchInDoubt();
}

absl::StatusOr<History> Journal::GetHistory() const {
  const MutexLock lock(state_->mutex);
  return ReadHistory(state_->file.get(), state_->table);
}

int64_t Journal::CountSyncedRecords() const {
  return state_->writer->GetSyncedPosition().record_count;
}

absl::Status Journal::CheckFile() const { return state_->AddContext(state_->writer->CheckFile()); }

absl::StatusOr<Entry> Journal::ReadEntry(Extent extent) const {
  JsonDoc doc;
  const absl::StatusOr<Record> record = ReadRecord(state_->file.get(), extent, doc);
  if (!record.ok()) return state_->AddContext(record.status());
  return record->ToEntry();
}

absl::Status Journal::ForEachRecord(const RecordVisitor& visit) const {
  return ScanRecords(state_->file.get(), path(), 0, visit).status();
}

bool Journal::AcquireLaunch(const std::string& launch_id) {
  const MutexLock lock(state_->mutex);
  return state_->acquired_launches.insert(launch_id).second;
}

void Journal::ReleaseLaunch(const std::string& launch_id) {
  const MutexLock lock(state_->mutex);
  state_->acquired_launches.erase(launch_id);
}

void Journal::Unlock() {
  const MutexLock lock(state_->mutex);
  state_->observer = nullptr;
  state_->is_locked = false;
  flock(state_->file.get(), LOCK_UN);
}

absl::StatusOr<bool> Journal::Relock() {
  const MutexLock lock(state_->mutex);
  if (state_->is_locked) return true;
  const int fd = state_->file.get();
  ABSL_RETURN_IF_ERROR(CheckFile());
  ABSL_RETURN_IF_ERROR(LockJournalFile(fd, path()));
  state_->is_locked =
      std::cmp_equal(lseek(fd, 0, SEEK_END), state_->writer->GetWrittenPosition().size);
  if (!state_->is_locked) flock(fd, LOCK_UN);
  return state_->is_locked;
}

absl::StatusOr<History> ReadJournal(const std::string& path,
                                    const std::function<void(Entry)>& visit) {
  return ReadJournalRecords(path, [&](const Record& record, Extent) {
    if (visit && record.is_entry()) visit(record.ToEntry());
  });
}

absl::StatusOr<History> ReadJournalRecords(const std::string& path, const RecordVisitor& visit) {
  const absl::StatusOr<Fd> file = Open(path, O_RDONLY);
  if (absl::IsNotFound(file.status())) return History();
  ABSL_RETURN_IF_ERROR(file.status());
  ABSL_ASSIGN_OR_RETURN(const ScanResult scan,
                        ScanRecords(file->get(), path, 0, [&](const Record& record, Extent extent) {
                          if (visit) visit(record, extent);
                        }));
  return ReadHistory(file->get(), scan.table);
}

}  // namespace baton
