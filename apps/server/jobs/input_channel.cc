#include "baton/apps/server/jobs/input_channel.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "baton/base/digest.h"
#include "baton/base/status.h"
#include "baton/base/thread_group.h"

namespace baton::server {
namespace {

constexpr size_t kMaxMessageSize = 68 << 10;
constexpr size_t kStoredDigestSize = 4;
// In canonical mode, Linux discards the rest of a longer line.
constexpr size_t kMaxTerminalLineSize = 4095;
// Control-C and Control-D also end a line.
constexpr char kLineEnds[] = "\r\n\3\4";
// How long a call waits for the command to read, before it answers `pending`.
constexpr std::chrono::seconds kWriteTimeout(1);
constexpr std::chrono::seconds kMessageTimeout(10);

std::string GetRecordPath(const std::string& directory, const std::string& id) {
  return absl::StrCat(directory, "/input.", Sha256Hex(id).substr(0, 32));
}

std::string DigestInput(const std::string& directory, const InputRequest& request) {
  return Sha256Hex(absl::StrCat(GetBaseName(directory), request.id(), request.close() ? "1" : "0",
                                request.data()));
}

absl::Status SaveRecord(const std::string& directory, const std::string& id, InputRecord record) {
  record.mutable_digest()->resize(kStoredDigestSize);
  // This is read only once the supervisor no longer answers.
  if (record.state() == InputRecord::pending) record.set_state(InputRecord::outcome_unknown);
  return WriteFile(GetRecordPath(directory, id), record.SerializeAsString());
}

absl::StatusOr<InputRecord> MatchRecord(const InputRecord& record, const std::string& digest) {
  if (digest.starts_with(record.digest())) return record;
  return absl::AlreadyExistsError(
      "input_id was already used with other `data` or `close`. Give each input a new input_id");
}

// The path goes through a descriptor, since the directory's own may be too long for a socket.
absl::StatusOr<Fd> OpenSocket(const std::string& directory,
                              int (*operation)(int, const sockaddr*, socklen_t)) {
  ABSL_ASSIGN_OR_RETURN(const Fd parent, baton::Open(directory, O_PATH));
  sockaddr_un address{.sun_family = AF_UNIX};
  absl::StrCat("/proc/self/fd/", parent.get(), "/input")
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Fd fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (operation(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) return fd;
  return ErrnoError("cannot use the input socket in ", directory);
}

bool SendMessage(const Fd& socket, const google::protobuf::MessageLite& message) {
  const std::string bytes = message.SerializeAsString();
  return send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) >= 0;
}

bool ReceiveMessage(const Fd& socket, google::protobuf::MessageLite& message,
                    const std::stop_token& stop = {}) {
  if (WaitReadable(socket.get(), Deadline::After(kMessageTimeout), stop) != WaitResult::kReady)
    return false;
  std::string bytes(kMaxMessageSize, '\0');
  const ssize_t size = recv(socket.get(), bytes.data(), bytes.size(), 0);
  return size > 0 && message.ParseFromString(std::string_view(bytes).substr(0, size));
}

// The write end is the master. It does not echo, so that input stays out of the log.
absl::StatusOr<Pipe> OpenTerminal() {
  ABSL_ASSIGN_OR_RETURN(Fd master, baton::Open("/dev/ptmx", O_RDWR | O_NOCTTY));
  char name[64];
  if (unlockpt(master.get()) != 0 || ptsname_r(master.get(), name, sizeof name) != 0)
    return ErrnoError("cannot open a terminal");
  ABSL_ASSIGN_OR_RETURN(Fd slave, baton::Open(name, O_RDWR | O_NOCTTY));
  const winsize size{.ws_row = 50, .ws_col = 200};
  ioctl(slave.get(), TIOCSWINSZ, &size);
  termios settings{};
  tcgetattr(slave.get(), &settings);
  settings.c_lflag &= ~ECHO;
  tcsetattr(slave.get(), TCSANOW, &settings);
  return Pipe{std::move(slave), std::move(master)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<InputChannel>> InputChannel::Open(const std::string& job_directory,
                                                                 InputMode mode) {
  std::unique_ptr<InputChannel> channel(new InputChannel);
  channel->directory_ = job_directory;
  channel->is_terminal_ = mode == InputMode::kTerminal;
  ABSL_ASSIGN_OR_RETURN(Pipe pipe, channel->is_terminal_ ? OpenTerminal() : MakePipe());
  fcntl(pipe.write.get(), F_SETFL, O_NONBLOCK);
  if (channel->is_terminal_)
    channel->terminal_output_ = Fd(fcntl(pipe.write.get(), F_DUPFD_CLOEXEC, 0));
  channel->child_end_ = std::move(pipe.read);
  channel->writer_ = std::move(pipe.write);
  ABSL_ASSIGN_OR_RETURN(channel->listener_, OpenSocket(job_directory, bind));
  listen(channel->listener_.get(), SOMAXCONN);
  channel->thread_ = StartThread(std::bind_front(&InputChannel::Serve, channel.get()));
  if (!channel->thread_) return absl::ResourceExhaustedError("cannot create a thread");
  return channel;
}

InputChannel::~InputChannel() {
  thread_.reset();
  unlink((directory_ + "/input").c_str());
}

void InputChannel::Serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    pollfd fds[] = {{listener_.get(), POLLIN, 0}, {pending_ ? writer_.get() : -1, POLLOUT, 0}};
    Wait(fds, Deadline::Never(), stop);
    if (fds[1].revents != 0) WritePendingInput();
    if (fds[0].revents == 0) continue;
    const Fd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    InputRequest request;
    if (!connection.valid() || !ReceiveMessage(connection, request, stop)) continue;
    const absl::StatusOr<InputRecord> record = HandleRequest(request, stop);
    InputRecord reply = record.value_or(InputRecord());
    reply.set_error_code(record.status().raw_code());
    reply.set_error(record.status().message());
    SendMessage(connection, reply);
  }
}

absl::Status InputChannel::CheckNewInput(const InputRequest& request) const {
  if (pending_) return RefusalError("the command has not read the input '", pending_->id, "' yet");
  if (!writer_.valid()) return RefusalError("the Job's stdin is closed");
  termios settings{};
  if (!is_terminal_ || tcgetattr(writer_.get(), &settings) != 0 || (settings.c_lflag & ICANON) == 0)
    return absl::OkStatus();
  size_t earlier_size = line_size_;
  for (const std::string_view line : absl::StrSplit(request.data(), absl::ByAnyChar(kLineEnds))) {
    if (std::exchange(earlier_size, 0) + line.size() > kMaxTerminalLineSize)
      return InvalidError("data has a line of over ", kMaxTerminalLineSize,
                          " bytes, which a terminal would cut. Start the Job without `tty`");
  }
  return absl::OkStatus();
}

absl::StatusOr<InputRecord> InputChannel::HandleRequest(const InputRequest& request,
                                                        const std::stop_token& stop) {
  const std::string digest = DigestInput(directory_, request);
  if (const auto earlier = records_.find(request.id()); earlier != records_.end())
    return MatchRecord(earlier->second, digest);
  ABSL_RETURN_IF_ERROR(CheckNewInput(request));
  InputRecord record;
  record.set_state(InputRecord::pending);
  record.set_digest(digest);
  ABSL_RETURN_IF_ERROR(SaveRecord(directory_, request.id(), record));
  records_[request.id()] = record;
  pending_ = {request.id(), request.data(), request.data().size(), request.close()};
  if (is_terminal_) {
    // A terminal would take CRLF for two lines, and so answer the next prompt too.
    absl::StrReplaceAll({{"\r\n", "\n"}}, &pending_->unwritten_bytes);
    const size_t line_end = request.data().find_last_of(kLineEnds);
    line_size_ =
        (line_end == std::string::npos ? line_size_ : 0) + request.data().size() - (line_end + 1);
  }
  // Control-D ends an unfinished line, and on an empty line it is the end of input.
  if (is_terminal_ && request.close())
    pending_->unwritten_bytes.append(line_size_ == 0 ? 1 : 2, '\4');
  const Deadline deadline = Deadline::After(kWriteTimeout);
  pollfd writable{writer_.get(), POLLOUT, 0};
  do {
    WritePendingInput();
  } while (pending_ && !deadline.HasExpired() &&
           Wait({&writable, 1}, deadline, stop) == WaitResult::kReady);
  return records_[request.id()];
}

void InputChannel::WritePendingInput() {
  std::string& bytes = pending_->unwritten_bytes;
  InputRecord& record = records_[pending_->id];
  const ssize_t count = write(writer_.get(), bytes.data(), bytes.size());
  // A terminal that the command has closed stays full, and polls as hung up.
  pollfd hangup{.fd = writer_.get()};
  const bool has_failed = count < 0 && (errno != EAGAIN || poll(&hangup, 1, 0) > 0);
  if (count > 0) {
    bytes.erase(0, count);
    record.set_bytes_written(std::min(record.bytes_written() + count, pending_->data_size));
  }
  if (!has_failed && !bytes.empty()) return;
  if (!has_failed) record.set_bytes_written(pending_->data_size);
  record.set_state(has_failed         ? InputRecord::outcome_unknown
                   : pending_->closes ? InputRecord::closed
                                      : InputRecord::written);
  SaveRecord(directory_, pending_->id, record).IgnoreError();
  if (has_failed || pending_->closes) writer_.Close();
  pending_.reset();
}

absl::StatusOr<InputRecord> SendInput(const std::string& job_directory,
                                      const InputRequest& request) {
  const absl::StatusOr<Fd> connection = OpenSocket(job_directory, connect);
  const bool is_sent = connection.ok() && SendMessage(*connection, request);
  InputRecord record;
  if (is_sent && ReceiveMessage(*connection, record)) {
    if (record.error_code() == 0) return record;
    return absl::Status(static_cast<absl::StatusCode>(record.error_code()), record.error());
  }
  const absl::StatusOr<std::string> stored = ReadFile(GetRecordPath(job_directory, request.id()));
  if (stored.ok() && record.ParseFromString(*stored))
    return MatchRecord(record, DigestInput(job_directory, request));
  // A supervisor that has not closed the connection may still handle the request.
  if (is_sent && !IsReadable(connection->get())) return InputRecord();
  return RefusalError("the Job has ended, or was not started with `interactive` or `tty`");
}

}  // namespace baton::server
