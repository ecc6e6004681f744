// Writes a child's stdin and reads its output, so that neither process can block the other.

#ifndef BATON_BASE_PROCESS_PIPE_MULTIPLEXER_H_
#define BATON_BASE_PROCESS_PIPE_MULTIPLEXER_H_

#include <cstddef>
#include <functional>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

#include "baton/base/deadline.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/system_error.h"

namespace baton {

// Receives output as it is read, and an empty view after the last output of the child itself.
using OutputSink = std::move_only_function<void(std::string_view)>;

// Returns a sink that passes each line to `on_line`, without its newline. Lines are cut at 64 MiB.
OutputSink SplitIntoLines(std::move_only_function<void(std::string_view)> on_line);

// Not thread-safe.
class PipeMultiplexer {
 public:
  // Each returns the descriptor to give to the child. `input` must outlive this object. With
  // `keep_open`, the pipe stays open after `input`, until CloseInput.
  Expected<int> AddInputPipe(std::string_view input, bool keep_open);
  // `pipe` may also be a pseudoterminal, with the master as its read end.
  int AddOutputPipe(Pipe pipe, OutputSink sink);
  // Call after the child has started.
  void CloseChildEnds();

  // Queues a copy of `input` for a pipe that is kept open. The caller must ignore SIGPIPE.
  void AppendInput(std::string_view input);
  void CloseInput() { input_ = {}; }

  // Waits once for any pipe or any of `fds`, sets their `revents`, and services the ready pipes.
  WaitResult TransferOnce(std::span<pollfd> fds, Deadline deadline, const std::stop_token& stop);

  // Reads the output that is buffered now. Call it after the child has exited.
  void DrainBufferedOutput();

  // Reads while a descendant has the output at `index` open, until it is silent for `idle_timeout`
  // or `deadline` expires. The other outputs are read meanwhile.
  void DrainTrailingOutput(size_t index, std::chrono::nanoseconds idle_timeout, Deadline deadline);

  // Returns the read end of each output, in order. Only those that still have a writer are valid.
  std::vector<Fd> ReleaseOutputs();

 private:
  struct Output {
    Pipe pipe;
    OutputSink sink;
  };

  void WriteInput();
  // Returns the number of bytes read.
  static size_t ReadOutput(Output& output);

  Pipe input_;
  std::string_view unwritten_input_;
  // After AppendInput, it holds `unwritten_input_`.
  std::vector<char> appended_input_;
  bool keep_input_open_ = false;
  std::vector<Output> outputs_;
};

}  // namespace baton

#endif  // BATON_BASE_PROCESS_PIPE_MULTIPLEXER_H_
