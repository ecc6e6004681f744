#include "baton/base/process/pipe_multiplexer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>

#include "baton/base/posix_io.h"

namespace baton {
namespace {

// The largest result of the child contract, and space for its envelope.
constexpr size_t kMaxLineSize = (64 << 20) + 4096;
// The capacity assumed for a pseudoterminal, which does not report its own.
constexpr int kTerminalBufferSize = 128 << 10;

}  // namespace

OutputSink SplitIntoLines(std::move_only_function<void(std::string_view)> on_line) {
  return [on_line = std::move(on_line), line = std::string()](std::string_view bytes) mutable {
    if (bytes.empty() && !line.empty()) on_line(std::exchange(line, ""));
    while (!bytes.empty()) {
      const size_t end = bytes.find('\n');
      line += bytes.substr(0, std::min(end, kMaxLineSize - line.size()));
      if (end == std::string_view::npos) return;
      on_line(std::exchange(line, ""));
      bytes.remove_prefix(end + 1);
    }
  };
}

Expected<int> PipeMultiplexer::AddInputPipe(std::string_view input, bool keep_open) {
  BATON_ASSIGN_IF_EXPECTED(input_, posix::MakePipe());
  SetNonBlocking(input_.write.get());
  unwritten_input_ = input;
  keep_input_open_ = keep_open;
  // Usually the whole input fits, and the child never waits for this process.
  WriteInput();
  return input_.read.get();
}

int PipeMultiplexer::AddOutputPipe(Pipe pipe, OutputSink sink) {
  fcntl(pipe.read.get(), F_SETFL, O_NONBLOCK);
  return outputs_.emplace_back(std::move(pipe), std::move(sink)).pipe.write.get();
}

void PipeMultiplexer::CloseChildEnds() {
  for (Output& output : outputs_) output.pipe.write.Close();
}

void PipeMultiplexer::AppendInput(std::string_view input) {
  std::vector<char> bytes(std::from_range, unwritten_input_);
  bytes.append_range(input);
  appended_input_ = std::move(bytes);
  unwritten_input_ = std::string_view(appended_input_);
}

void PipeMultiplexer::WriteInput() {
  const ssize_t count = write(input_.write.get(), unwritten_input_.data(), unwritten_input_.size());
  if (count > 0) unwritten_input_.remove_prefix(count);
  if (count < 0 && errno == EPIPE) unwritten_input_ = {};
  if (unwritten_input_.empty() && !keep_input_open_) input_.write.Close();
}

size_t PipeMultiplexer::ReadOutput(Output& output) {
  if (!output.pipe.read.valid()) return 0;
  char buffer[64 << 10];
  const ssize_t count = read(output.pipe.read.get(), buffer, sizeof buffer);
  // A pseudoterminal reports end of file as EIO.
  if (count == 0 || (count < 0 && errno == EIO)) output.pipe.read.Close();
  if (count <= 0) return 0;
  output.sink(std::string_view(buffer, count));
  return count;
}

WaitResult PipeMultiplexer::TransferOnce(std::span<pollfd> fds, Deadline deadline,
                                         const std::stop_token& stop) {
  // The read end stays open until then, so that a write cannot raise SIGPIPE.
  if (unwritten_input_.empty()) input_.read.Close();
  std::vector<pollfd> all_fds(fds.begin(), fds.end());
  for (const Output& output : outputs_) all_fds.push_back({output.pipe.read.get(), POLLIN, 0});
  all_fds.push_back({unwritten_input_.empty() ? -1 : input_.write.get(), POLLOUT, 0});
  const WaitResult result = Wait(all_fds, deadline, stop);
  std::copy_n(all_fds.begin(), fds.size(), fds.begin());
  if (all_fds.back().revents != 0) WriteInput();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (all_fds[fds.size() + i].revents != 0) ReadOutput(outputs_[i]);
  }
  return result;
}

void PipeMultiplexer::DrainBufferedOutput() {
  for (Output& output : outputs_) {
    // At most one buffer's capacity, since a descendant may write forever.
    size_t count = ReadOutput(output);
    int remaining =
        count == 0 ? 0 : std::max(fcntl(output.pipe.read.get(), F_GETPIPE_SZ), kTerminalBufferSize);
    for (; count > 0 && remaining > 0; remaining -= static_cast<int>(count))
      count = ReadOutput(output);
    output.sink("");
  }
}

void PipeMultiplexer::DrainTrailingOutput(size_t index, std::chrono::nanoseconds idle_timeout,
                                          Deadline deadline) {
  while (outputs_[index].pipe.read.valid() && !deadline.HasExpired()) {
    const Deadline idle_deadline = std::min(deadline, Deadline::After(idle_timeout));
    if (TransferOnce({}, idle_deadline, {}) != WaitResult::kReady) return;
  }
}

std::vector<Fd> PipeMultiplexer::ReleaseOutputs() {
  std::vector<Fd> read_ends;
  read_ends.reserve(outputs_.size());
  for (Output& output : outputs_) {
    ReadOutput(output);
    read_ends.push_back(std::move(output.pipe.read));
  }
  return read_ends;
}

}  // namespace baton
