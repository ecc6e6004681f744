#include "baton/apps/server/jobs/command_table.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "baton/base/digest.h"
#include "baton/base/status.h"

namespace baton::server {
namespace {

// A slot has a receipt in base64, and a NUL. The limits on arguments make every receipt fit.
constexpr size_t kSlotSize = 4096;

void WriteSlot(int file, size_t index, const std::string& text) {
  std::ignore = pwrite(file, text.c_str(), text.size() + 1, static_cast<off_t>(index * kSlotSize));
}

}  // namespace

CommandTable::~CommandTable() {
  if (file_.valid()) unlink(path_.c_str());
}

absl::Status CommandTable::CreateFile() {
  // Synced as in Store::Create, which takes the directories that it finds for durable.
  ABSL_RETURN_IF_ERROR(MakeDirs(directory_, Durability::kSynced));
  path_ = absl::StrCat(directory_, "/", GenerateRandomHex(8));
  // It is locked before it has the name that RecoverEntries looks for.
  const std::string temporary_path = path_ + ".new";
  ABSL_ASSIGN_OR_RETURN(Fd file, LockFile(temporary_path));
  if (std::rename(temporary_path.c_str(), path_.c_str()) != 0)
    return ErrnoError("cannot create ", path_);
  file_ = std::move(file);
  return absl::OkStatus();
}

std::shared_ptr<void> CommandTable::AddEntry(const Receipt& receipt) {
  const MutexLock lock(mutex_);
  if (!file_.valid() && !CreateFile().ok()) return nullptr;
  if (free_slots_.empty()) free_slots_.push_back(slot_count_++);
  const size_t index = free_slots_.back();
  free_slots_.pop_back();
  WriteSlot(file_.get(), index, absl::Base64Escape(receipt.SerializeAsString()));
  return {this, [index](CommandTable* table) {
            const MutexLock table_lock(table->mutex_);
            WriteSlot(table->file_.get(), index, "");
            table->free_slots_.push_back(index);
          }};
}

void CommandTable::RecoverEntries(const Store& store) {
  for (const std::string& name : ListDir(store.GetTableDirectory())) {
    const std::string path = absl::StrCat(store.GetTableDirectory(), "/", name);
    const absl::StatusOr<Fd> file = Open(path, O_RDWR);
    if (name.contains('.') || !file.ok() || !TryLock(file->get()).value_or(false)) continue;
    const std::string slots = ReadAll(file->get()).value_or("");
    for (size_t offset = 0; offset < slots.size(); offset += kSlotSize) {
      std::string bytes;
      Receipt receipt;
      if (!absl::Base64Unescape(slots.c_str() + offset, &bytes) ||
          !receipt.ParseFromString(bytes) || !receipt.has_id() || store.Find(receipt.id()))
        continue;
      receipt.set_log_error("its output was not stored before its supervisor ended");
      // Closing its control FIFO makes it lost.
      if (store.Create(receipt, Durability::kCached).ok()) store.MarkUnobserved(receipt.id());
    }
    unlink(path.c_str());
  }
}

}  // namespace baton::server
