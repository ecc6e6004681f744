#include "baton/handoff/host.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/time/time.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/handoff/document.h"

namespace baton {

absl::StatusOr<std::string> WriteHandoff(const Coordinates& coordinates) {
  JsonObject json;
  json.Set("v", 2)
      .Set("transport", "result_file")
      .Set("exe", coordinates.exe)
      .Set("child_args", coordinates.child_args)
      .Set("child_id", coordinates.child_id)
      .Set("ids", std::vector{coordinates.ids.first, coordinates.ids.count})
      .SetUnlessEmpty("journal", coordinates.journal)
      .SetUnlessEmpty("events", coordinates.events)
      .SetUnlessEmpty("cwd", coordinates.cwd)
      .Set("deadline_ms",
           absl::ToInt64Milliseconds(absl::Ceil(coordinates.deadline, absl::Milliseconds(1))));
  for (const auto& [name, value] : coordinates.extensions) {
    if (handoff_internal::IsReserved(name))
      return InvalidError("`", name, "` cannot be an extension");
    json.Set(name, value);
  }
  std::string text = json.Done().str();
  ABSL_RETURN_IF_ERROR(handoff_internal::Parse(text).status());
  return text;
}

absl::StatusOr<IdBlock> ReserveIds(const std::string& path, int64_t count) {
  if (count < 1) return InvalidError("a block needs at least one id");
  ABSL_ASSIGN_OR_RETURN(const Fd file, Open(path, O_RDWR | O_CREAT));
  ABSL_RETURN_IF_ERROR(Lock(file.get()));
  // LaunchEndRecord is not enough if another thread has just forked.
  const absl::Cleanup unlock = [&] { flock(file.get(), LOCK_UN); };
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadAt(file.get(), 0, 64));
  int64_t last = 0;
  if (!text.empty() && (!absl::SimpleAtoi(text, &last) || last < 0)) {
    return absl::DataLossError(absl::StrCat(path, " does not hold the last reserved id"));
  }
  if (count > INT64_MAX - last)
    return absl::OutOfRangeError(absl::StrCat(path, " has run out of ids"));
  // The number never gets shorter and lies in one sector, so writing in place is atomic.
  const std::string next = absl::StrCat(last + count, "\n");
  if (absl::Status status = WriteAll(file.get(), next); !status.ok())
    return AnnotateStatus(path, status);
  if (fdatasync(file.get()) != 0) return ErrnoError("cannot sync ", path);
  ABSL_RETURN_IF_ERROR(SyncParent(path));
  return IdBlock{last + 1, count};
}

}  // namespace baton
