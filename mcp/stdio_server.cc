#include "baton/mcp/stdio_server.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "baton/base/deadline.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/file_util.h"
#include "baton/base/line_reader.h"
#include "baton/base/mutex.h"
#include "baton/base/string_util.h"
#include "baton/base/thread_group.h"

namespace baton::mcp {

// The ids of the requests being run, in memory that is shared across fork and starts as zeros.
struct StdioServer::Unanswered {
  struct Slot {
    std::atomic<bool> taken;
    char id[127];
  };

  // Null if there is no room. One thread at a time.
  Slot* Take(std::string_view id) {
    for (size_t i = 0; i < kMaxRequests; ++i) {
      if (slots[i].taken) continue;
      slots[i].id[id.copy(slots[i].id, sizeof slots[i].id - 1)] = '\0';
      slots[i].taken = true;
      ever_used = std::max(ever_used, i + 1);
      return &slots[i];
    }
    return nullptr;
  }

  size_t ever_used;
  Slot slots[kMaxRequests];
};

// The threads take turns to read, and each runs the request that it read. So a call never waits
// for another thread to wake, and a long one holds up nothing.
class StdioServer::Session {
 public:
  Session(const StdioServer& stdio, Server& server, const std::stop_token& stop)
      : out_(stdio.out_),
        unanswered_(*stdio.unanswered_),
        server_(server),
        stop_(stop),
        closing_(stop),
        lines_(stdio.in_, kMaxMessageBytes) {}

  void Serve() {
    for (size_t i = 0; i < unanswered_.ever_used; ++i) {
      if (!unanswered_.slots[i].taken.exchange(false)) continue;
      Send(ErrorReply(JsonText::Parse(unanswered_.slots[i].id).value_or(JsonText()), kInternalError,
                      "the server was killed during this request, whose outcome is unknown")
               .body);
    }
    Work(/*stay=*/true);
    helpers_.Wait();
  }

 private:
  struct Taken {
    std::unique_ptr<Server::Request> request;
    Unanswered::Slot* slot = nullptr;
  };

  void Work(bool stay) {
    while (true) {
      RelockableLock turn(reading_);
      Taken taken = Read();
      if (!taken.request) return;
      if (--idle_ == 0 && helpers_.Start([this] { Work(/*stay=*/false); })) ++idle_;
      turn.unlock();

      Send(taken.request->Run([this](std::string message) { Send(std::move(message)); }).body);
      taken.slot->taken = false;
      taken.request = nullptr;
      {
        const MutexLock lock(mutex_);
        if (--running_ == 0) all_answered_.notify_all();
      }
      if (!stay && idle_ >= 2) return;
      ++idle_;
    }
  }

  // Answers what is quick, until there is a request to run or nothing more will come.
  Taken Read() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reading_) {
    while (!closing_.token().stop_requested()) {
      const auto line = lines_.Next(Deadline::Never(), closing_.token());
      if (absl::IsResourceExhausted(line.status())) {
        Send(ErrorReply({}, kInvalidRequest, kTooLarge).body);
        continue;
      }
      if (!line.ok() || !line->has_value()) break;
      if (IsBlank((*line)->text)) continue;
      auto [reply, request] = server_.Accept((*line)->text, nullptr, closing_.token());
      if (request) {
        if (Unanswered::Slot* slot = unanswered_.Take(request->id().str())) {
          const MutexLock lock(mutex_);
          ++running_;
          return {std::move(request), slot};
        }
        reply = ErrorReply(request->id(), kInvalidRequest,
                           absl::StrCat("over the limit of ", kMaxRequests, " requests at once"));
      }
      Send(std::move(reply.body));
    }
    // For `echo "$request" | server`, which should get its result.
    RelockableLock lock(mutex_);
    all_answered_.wait_for(lock, closing_.token(), std::chrono::seconds(1), [this] {
      mutex_.AssertHeld();
      return running_ == 0;
    });
    closing_.Stop();
    return {};
  }

  void Send(std::string message) {
    if (message.empty()) return;
    message += '\n';
    const MutexLock lock(writing_);
    // Nothing may follow a part of a message.
    broken_ = broken_ || !Write(message);
    if (broken_) closing_.Stop();
  }

  // Gives up at a stop request, but not at the end of input, after which a client may still read.
  bool Write(std::string_view bytes) const {
    // Others share the descriptor, so it stays blocking; a piece of this size fits if any does.
    for (size_t at = 0; at < bytes.size(); at += PIPE_BUF) {
      pollfd room{.fd = out_, .events = POLLOUT};
      if (Wait({&room, 1}, Deadline::Never(), stop_) != WaitResult::kReady ||
          !WriteAll(out_, bytes.substr(at, PIPE_BUF)).ok()) {
        return false;
      }
    }
    return true;
  }

  const int out_;
  Unanswered& unanswered_;
  Server& server_;
  const std::stop_token stop_;
  StopScope closing_;
  Mutex reading_;
  LineReader lines_ ABSL_GUARDED_BY(reading_);
  Mutex writing_;
  bool broken_ ABSL_GUARDED_BY(writing_) = false;
  // Threads that are reading, or waiting to.
  std::atomic<int> idle_ = 1;
  Mutex mutex_;
  std::condition_variable_any all_answered_;
  int running_ ABSL_GUARDED_BY(mutex_) = 0;
  ThreadGroup helpers_;
};

StdioServer::StdioServer(int in, int out) : in_(in), out_(out) {
  void* memory =
      mmap(nullptr, sizeof(Unanswered), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  // As for any other allocation that fails.
  if (memory == MAP_FAILED) std::abort();
  unanswered_.reset(static_cast<Unanswered*>(memory),
                    [](Unanswered* mapped) { munmap(mapped, sizeof(Unanswered)); });
}

void StdioServer::Serve(Server& server, const std::stop_token& stop) const {
  Session(*this, server, stop).Serve();
}

}  // namespace baton::mcp
