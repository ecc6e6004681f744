#include <unistd.h>

#include <algorithm>
#include <list>
#include <thread>
#include <utility>

#include "absl/time/time.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/file_util.h"
#include "baton/base/line_reader.h"
#include "baton/base/mutex.h"
#include "baton/base/process/subprocess.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/base/thread_group.h"
#include "baton/mcp/client.h"

namespace baton::mcp {
namespace {

constexpr absl::Duration kExitGrace = absl::Seconds(2);
// A server says nothing about a cancelled request, so a reply that crossed gets this long.
constexpr absl::Duration kCrossing = absl::Milliseconds(250);

// Ids that a server cannot echo all count as null.
std::string IdOf(JsonView message) {
  const JsonView id = message["id"];
  std::string key;
  (id.is_string() || id.Int() ? id : JsonView()).AppendCanonical(key);
  return key;
}

class StdioClient : public Client {
 public:
  StdioClient(Subprocess server, Pipe input, Fd output)
      : server_(std::move(server)),
        input_(std::move(input)),
        output_(std::move(output)),
        reader_(StartThread([this](const std::stop_token& stop) { Read(stop); })) {}

  bool has_reader() const { return reader_.has_value(); }

  ~StdioClient() override {
    input_ = {};
    WaitReadable(server_.fd(), Deadline::After(kExitGrace));
  }

  absl::StatusOr<Exchange> Send(std::string message, const SendOptions& options) override {
    if (options.stop.stop_requested()) return absl::CancelledError("cancelled");
    const JsonDoc doc = JsonDoc::Parse(message).value_or(JsonDoc());
    const JsonView sent = doc.root();
    Waiter waiter{.id = IdOf(sent), .exchange = {.request = message}};
    if (!waiter.done.valid()) return absl::UnavailableError("cannot create an eventfd");
    if (sent["method"].is_string() && !sent["id"].exists()) {
      ABSL_RETURN_IF_ERROR(Write(std::move(message), options.deadline, options.stop));
      return std::move(waiter.exchange);
    }
    RelockableLock lock(mutex_);
    if (!ended_.ok()) return absl::UnavailableError(ended_.message());
    waiters_.push_back(&waiter);
    lock.unlock();

    const absl::Status written = Write(std::move(message), options.deadline, options.stop);
    const WaitResult wait_result =
        written.ok() ? WaitReadable(waiter.done.fd(), options.deadline, options.stop)
                     : WaitResult::kReady;
    if (wait_result == WaitResult::kStopped) {
      const Deadline crossing = Deadline::After(kCrossing);
      if (Write(Cancellation(sent), crossing, {}).ok()) WaitReadable(waiter.done.fd(), crossing);
    }

    lock.lock();
    waiters_.remove(&waiter);
    if (!waiter.exchange.response.empty()) return std::move(waiter.exchange);
    ABSL_RETURN_IF_ERROR(written);
    return wait_result == WaitResult::kReady ? ended_ : GaveUp(wait_result);
  }

  int pid() const override { return server_.pid(); }

 private:
  struct Waiter {
    std::string id;
    Exchange exchange;
    size_t noted_bytes = 0;
    Event done;
  };

  absl::Status Write(std::string message, Deadline deadline, const std::stop_token& stop) {
    message += '\n';
    const MutexLock lock(writing_);
    for (std::string_view rest = message;;) {
      rest.remove_prefix(std::max<ssize_t>(write(input_.write.get(), rest.data(), rest.size()), 0));
      if (rest.empty()) return absl::OkStatus();
      pollfd fds[] = {{.fd = input_.write.get(), .events = POLLOUT},
                      {.fd = server_.fd(), .events = POLLIN}};
      const WaitResult wait_result = Wait(fds, deadline, stop);
      if (wait_result != WaitResult::kReady) return GaveUp(wait_result);
      if (fds[1].revents != 0) return absl::UnavailableError("the server has exited");
    }
  }

  void Read(const std::stop_token& stop) {
    LineReader lines(output_.get(), kMaxMessageBytes);
    JsonDoc doc;
    while (true) {
      const absl::StatusOr<std::optional<Line>> line = lines.Next(Deadline::Never(), stop);
      const MutexLock lock(mutex_);
      if (!line.ok() || !line->has_value()) {
        ended_ = absl::AbortedError(line.ok() ? "the server closed its output"
                                              : line.status().message());
        for (const Waiter* waiter : waiters_) waiter->done.Set();
        return;
      }
      const std::string_view text = (*line)->text;
      if (doc.Reset(text).ok() && IsResponse(doc.root())) {
        const auto waiter = std::ranges::find(waiters_, IdOf(doc.root()), &Waiter::id);
        if (waiter == waiters_.end()) continue;
        (*waiter)->exchange.response = text;
        (*waiter)->done.Set();
        waiters_.erase(waiter);
      } else if (!IsBlank(text)) {
        for (Waiter* waiter : waiters_) {
          // Bounded, against a server that floods.
          waiter->noted_bytes += text.size() + sizeof(std::string);
          if (waiter->noted_bytes < kMaxMessageBytes) {
            waiter->exchange.notifications.emplace_back(text);
          }
        }
      }
    }
  }

  Subprocess server_;
  // While we hold the read end too, a write cannot raise SIGPIPE.
  Pipe input_;
  const Fd output_;
  Mutex writing_;
  Mutex mutex_;
  std::list<Waiter*> waiters_ ABSL_GUARDED_BY(mutex_);
  // Why no more will be read.
  absl::Status ended_ ABSL_GUARDED_BY(mutex_);
  std::optional<std::jthread> reader_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Stdio(SpawnOptions server) {
  ABSL_ASSIGN_OR_RETURN(Pipe input, MakePipe());
  ABSL_ASSIGN_OR_RETURN(Pipe output, MakePipe());
  SetNonBlocking(input.write.get());
  server.in = input.read.get();
  server.out = output.write.get();
  ABSL_ASSIGN_OR_RETURN(Subprocess process, ToStatus(Subprocess::Spawn(server)));
  auto client =
      std::make_unique<StdioClient>(std::move(process), std::move(input), std::move(output.read));
  if (!client->has_reader()) return absl::ResourceExhaustedError("cannot create a thread");
  return client;
}

}  // namespace baton::mcp
