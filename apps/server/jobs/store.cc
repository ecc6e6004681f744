#include "baton/apps/server/jobs/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sys/utsname.h>
#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "baton/base/digest.h"
#include "baton/base/json_text.h"
#include "baton/base/status.h"

namespace baton::server {
namespace {

constexpr uint32_t kReceiptVersion = 1;
constexpr std::string_view kIdPrefix = "job_";

// How long after its timeout a Job on another host may still be recording its end.
constexpr absl::Duration kRemoteGracePeriod = absl::Minutes(1);

struct Machine {
  std::string host;
  std::string boot_id;
};

const Machine& GetMachine() {
  static const Machine& machine = *new Machine([] {
    utsname system{};
    uname(&system);
    return Machine{ToUtf8(system.nodename),
                   ReadFile("/proc/sys/kernel/random/boot_id").value_or("").substr(0, 36)};
  }());
  return machine;
}

bool IsId(std::string_view id) {
  return absl::ConsumePrefix(&id, kIdPrefix) && id.size() <= 64 &&
         std::ranges::all_of(id, absl::ascii_isxdigit);
}

struct stat Stat(const std::string& path) {
  struct stat file = {};
  stat(path.c_str(), &file);
  return file;
}

// The far future for a file that is not there.
absl::Time GetModificationTime(const std::string& path) {
  const struct stat file = Stat(path);
  return file.st_nlink == 0 ? absl::InfiniteFuture() : absl::TimeFromTimespec(file.st_mtim);
}

}  // namespace

Receipt NewReceipt() {
  const absl::Time now = absl::Now();
  Receipt receipt;
  receipt.set_version(kReceiptVersion);
  receipt.set_id(absl::StrCat(kIdPrefix, absl::Hex(absl::ToUnixMicros(now), absl::kZeroPad14),
                              GenerateRandomHex(5)));
  receipt.set_state(Receipt::QUEUED);
  receipt.set_created_ms(absl::ToUnixMillis(now));
  receipt.set_host(GetMachine().host);
  receipt.set_boot_id(GetMachine().boot_id);
  return receipt;
}

// Containers of one boot have different host names, and share FIFOs.
bool IsOnAnotherHost(const Receipt& receipt) {
  return receipt.has_host() && receipt.host() != GetMachine().host &&
         receipt.boot_id() != GetMachine().boot_id;
}

absl::Time GetExpiryTime(const Receipt& receipt) {
  return absl::FromUnixMillis(std::max(receipt.created_ms(), receipt.started_ms())) +
         absl::Seconds(receipt.timeout_secs());
}

bool IsActive(const Receipt& receipt) {
  return receipt.state() == Receipt::QUEUED || receipt.state() == Receipt::RUNNING ||
         receipt.state() == Receipt::STOP_REQUESTED;
}

bool HasPassed(const Receipt& receipt) {
  return receipt.state() == Receipt::EXITED && receipt.has_exit_code() &&
         receipt.exit_code() == 0 && std::ranges::all_of(receipt.checks(), &Receipt::Check::passed);
}

absl::Status Key::AssignJob(std::string_view id) const {
  absl::Status status = WriteAll(file.get(), id);
  if (status.ok()) {
    status = fdatasync(file.get()) == 0 ? SyncParent(path) : ErrnoError("cannot sync ", path);
  }
  // The Job will not start, so leave the key free.
  if (!status.ok()) std::ignore = ftruncate(file.get(), 0);
  return status;
}

Store::Store(std::string_view state, std::string_view root)
    : directory_(absl::StrCat(state, "/projects/", Sha256Hex(root).substr(0, 32))) {}

std::string Store::GetJobDirectory(std::string_view id) const {
  return absl::StrCat(directory_, "/jobs/", id);
}

std::string Store::GetControlFifoPath(std::string_view id) const {
  return GetJobDirectory(id) + "/lifeline";
}

absl::StatusOr<Fd> Store::Create(const Receipt& receipt, Durability durability) const {
  // Always synced, since keys will hang from these directories. That happens once.
  ABSL_RETURN_IF_ERROR(MakeDirs(directory_ + "/jobs", Durability::kSynced));
  ABSL_RETURN_IF_ERROR(MakeDirs(GetJobDirectory(receipt.id()), durability));
  const std::string path = GetControlFifoPath(receipt.id());
  if (mkfifo(path.c_str(), 0600) != 0 && errno != EEXIST) return ErrnoError("cannot make ", path);
  // For writing too, or it would poll as hung up whenever a watcher left.
  ABSL_ASSIGN_OR_RETURN(Fd control_fifo, Open(path, O_RDWR | O_NONBLOCK));
  ABSL_RETURN_IF_ERROR(Save(receipt, durability));
  return control_fifo;
}

absl::Status Store::Save(const Receipt& receipt, Durability durability) const {
  return WriteFile(GetJobDirectory(receipt.id()) + "/receipt", receipt.SerializeAsString(),
                   durability);
}

void Store::Close(std::string_view id, Fd control_fifo) const {
  unlink(GetControlFifoPath(id).c_str());
  control_fifo.Close();
}

std::optional<Receipt> Store::Read(std::string_view id) const {
  const absl::StatusOr<std::string> bytes = ReadFile(GetJobDirectory(id) + "/receipt");
  if (absl::IsNotFound(bytes.status())) return std::nullopt;
  Receipt receipt;
  if (!bytes.ok() || !receipt.ParseFromString(*bytes) || receipt.version() != kReceiptVersion ||
      receipt.id() != id) {
    receipt.Clear();
    receipt.set_id(id);
    receipt.set_error("its receipt is unreadable, or from a later version of Baton");
  }
  return receipt;
}

std::optional<Receipt> Store::Find(std::string_view id) const {
  if (!IsId(id)) return std::nullopt;
  std::optional<Receipt> receipt = Read(id);
  if (!receipt || !IsActive(*receipt) || IsSupervised(id)) return receipt;
  if (IsOnAnotherHost(*receipt) && absl::Now() < GetExpiryTime(*receipt) + kRemoteGracePeriod)
    return receipt;
  // It may have ended between the two looks.
  receipt = Read(id);
  if (receipt && IsActive(*receipt)) {
    receipt->set_state(Receipt::LOST);
    receipt->set_error("its supervisor ended before recording a result");
  }
  return receipt;
}

std::vector<std::string> Store::ListIds() const {
  std::vector<std::string> ids = ListDir(directory_ + "/jobs");
  std::erase_if(ids, [](const std::string& id) { return !IsId(id); });
  std::ranges::reverse(ids);
  return ids;
}

std::vector<Receipt> Store::ListAbandonedJobs() const {
  std::vector<Receipt> receipts;
  for (const std::string& id : ListIds()) {
    if (!PathExists(GetControlFifoPath(id))) continue;
    if (std::optional<Receipt> receipt = Find(id);
        receipt && receipt->state() == Receipt::LOST && !IsOnAnotherHost(*receipt))
      receipts.push_back(*std::move(receipt));
  }
  return receipts;
}

std::string Store::GetLogPrefix(std::string_view id, int stream) const {
  return absl::StrCat(GetJobDirectory(id), "/", kStreams[stream]);
}

LogReader Store::OpenLog(const Receipt& receipt, int stream) const {
  return {GetLogPrefix(receipt.id(), stream),
          stream < receipt.streams_size() ? receipt.streams(stream).bytes() : 0};
}

absl::StatusOr<Fd> Store::Connect(std::string_view id) const {
  return Open(GetControlFifoPath(id), O_WRONLY | O_NONBLOCK);
}

bool Store::IsSupervised(std::string_view id) const {
  // ENXIO, for a FIFO with no reader, is NotFound too.
  return !absl::IsNotFound(Connect(id).status());
}

void Store::RequestStop(std::string_view id) const {
  // For reading too, so that the write cannot raise SIGPIPE.
  const absl::StatusOr<Fd> control_fifo = Open(GetControlFifoPath(id), O_RDWR | O_NONBLOCK);
  if (control_fifo.ok()) std::ignore = write(control_fifo->get(), "", 1);
}

absl::StatusOr<Key> Store::LockKey(std::string_view key) const {
  ABSL_RETURN_IF_ERROR(MakeDirs(directory_ + "/keys", Durability::kSynced));
  Key locked{.path = absl::StrCat(directory_, "/keys/", Sha256Hex(key))};
  // Again if a sweep removed the file while we waited for it.
  for (struct stat file = {}; file.st_nlink == 0;) {
    ABSL_ASSIGN_OR_RETURN(locked.file, Open(locked.path, O_RDWR | O_CREAT));
    ABSL_RETURN_IF_ERROR(Lock(locked.file.get()));
    if (fstat(locked.file.get(), &file) != 0) return ErrnoError("cannot read ", locked.path);
  }
  ABSL_ASSIGN_OR_RETURN(locked.job_id, ReadAll(locked.file.get()));
  return locked;
}

absl::StatusOr<std::shared_ptr<ScriptDir>> Store::MakeScriptDir() const {
  // Synced as in Create, which would take the directories above for durable if it found them.
  ABSL_RETURN_IF_ERROR(MakeDirs(directory_ + "/scripts", Durability::kSynced));
  auto dir = std::make_shared<ScriptDir>();
  dir->path = absl::StrCat(directory_, "/scripts/", GenerateRandomHex(8));
  ABSL_RETURN_IF_ERROR(MakeDirs(dir->path));
  ABSL_ASSIGN_OR_RETURN(dir->lock, Open(dir->path, O_RDONLY));
  ABSL_RETURN_IF_ERROR(Lock(dir->lock.get()));
  return dir;
}

void Store::MarkUnobserved(std::string_view id) const {
  MakeDirs(directory_ + "/unobserved").IgnoreError();
  Open(absl::StrCat(directory_, "/unobserved/", id), O_WRONLY | O_CREAT).IgnoreError();
}

bool Store::MarkObserved(std::string_view id) const {
  return unlink(absl::StrCat(directory_, "/unobserved/", id).c_str()) == 0;
}

std::vector<Receipt> Store::TakeUnobserved(size_t limit) const {
  std::vector<Receipt> ended;
  for (const std::string& id : ListDir(directory_ + "/unobserved")) {
    if (ended.size() == limit) break;
    if (IsSupervised(id)) continue;
    std::optional<Receipt> receipt = Find(id);
    if (receipt && IsActive(*receipt)) continue;
    if (MarkObserved(id) && receipt) ended.push_back(*std::move(receipt));
  }
  return ended;
}

void Store::SweepKeys(absl::Time cutoff) const {
  for (const std::string& name : ListDir(directory_ + "/keys")) {
    const std::string path = absl::StrCat(directory_, "/keys/", name);
    if (GetModificationTime(path) > cutoff) continue;
    const absl::StatusOr<Fd> file = Open(path, O_RDONLY);
    struct stat held = {};
    if (!file.ok() || !TryLock(file->get()).value_or(false) || fstat(file->get(), &held) != 0 ||
        held.st_nlink == 0) {
      continue;
    }
    const absl::StatusOr<std::string> id = ReadAll(file->get());
    if (id.ok() && !Find(*id)) unlink(path.c_str());
  }
}

void Store::Sweep(const std::string& state, absl::Duration keep, uint64_t log_bytes) {
  const absl::Time cutoff = absl::Now() - keep;
  std::vector<std::tuple<absl::Time, std::string, uint64_t>> logs;
  uint64_t total = 0;
  for (const std::string& project : ListDir(state + "/projects")) {
    const Store store(absl::StrCat(state, "/projects/", project));
    for (const std::string& id : store.ListIds()) {
      if (PathExists(store.GetControlFifoPath(id)) && IsActive(store.Find(id).value_or(Receipt())))
        continue;
      const std::string directory = store.GetJobDirectory(id);
      const absl::Time changed =
          std::min(GetModificationTime(directory + "/receipt"), GetModificationTime(directory));
      if (changed <= cutoff) {
        // A lost Job may have run until its timeout.
        const Receipt receipt = store.Read(id).value_or(Receipt());
        if (!IsActive(receipt) || changed + absl::Seconds(receipt.timeout_secs()) <= cutoff) {
          store.MarkObserved(id);
          RemoveTree(directory);
          continue;
        }
      }
      for (const std::string& name : ListDir(directory)) {
        if (!name.starts_with("std")) continue;
        const std::string path = absl::StrCat(directory, "/", name);
        total += std::get<uint64_t>(logs.emplace_back(changed, path, Stat(path).st_size));
      }
    }
    store.SweepKeys(cutoff);
    for (const std::string& name : ListDir(store.directory_ + "/scripts")) {
      const std::string path = absl::StrCat(store.directory_, "/scripts/", name);
      if (GetModificationTime(path) <= cutoff && !IsLocked(path).value_or(true)) RemoveTree(path);
    }
  }
  std::ranges::sort(logs);
  for (const auto& [changed, path, size] : logs) {
    if (total <= log_bytes) break;
    unlink(path.c_str());
    total -= size;
  }
}

}  // namespace baton::server
