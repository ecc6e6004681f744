#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <future>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "baton/base/json.h"
#include "baton/base/testing/testing.h"
#include "baton/mcp/client.h"
#include "baton/mcp/http_server.h"
#include "baton/mcp/server.h"
#include "baton/mcp/stdio_server.h"
#include "baton/mcp/token.h"

namespace baton::mcp {
namespace {

using ::testing::HasSubstr;

// A server in this process. Over stdio, a shell's `cat` stands between it and the client.
class Served : public ::testing::Test {
 protected:
  void Start(bool http) {
    std::signal(SIGPIPE, SIG_IGN);
    if (http) {
      http_ = GetValueOrDie(HttpServer::Bind({.token = "secret"}));
      serving_ = std::jthread([this](const std::stop_token& stop) { http_->Serve(server_, stop); });
      client_ = GetValueOrDie(Client::Http(http_->url(), "secret"));
      return;
    }
    int ends[2];
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    socket_ = Fd(ends[0]);
    const Fd far(ends[1]);
    serving_ = std::jthread([this](const std::stop_token& stop) {
      StdioServer(socket_.get(), socket_.get()).Serve(server_, stop);
      shutdown(socket_.get(), SHUT_RDWR);
    });
    client_ = GetValueOrDie(
        Client::Stdio({.argv = {"sh", "-c", "cat <&2 & exec cat >&2"}, .err = far.get()}));
  }

  // `echo` returns its arguments. `block` says that it has begun, and then how it was stopped.
  absl::StatusOr<CallResult> Call(const ToolCall& call) {
    ++calls_;
    if (call.progress) call.progress("one"), call.progress("two");
    if (call.name == "echo") {
      return CallResult{.text = "ok", .structured = JsonText(call.arguments)};
    }
    if (call.name != "block") return absl::InvalidArgumentError("no such tool");
    events_.Send("begun");
    Wait({}, Deadline::Never(), call.stop);
    events_.Send(call.cancelled.stop_requested() ? "cancelled" : "abandoned");
    return absl::CancelledError();
  }

  std::future<absl::Status> Block(const SendOptions& options) {
    auto call = std::async(std::launch::async, [this, options] {
      return client_->CallTool("block", Json::object(), options).status();
    });
    EXPECT_EQ(events_.Receive(), "begun");
    return call;
  }

  static Json Error(const absl::StatusOr<Exchange>& exchange) {
    return Get(GetValueOrDie(ParseJson(GetValueOrDie(exchange).response)), "error");
  }
  Json Result(std::string_view method, const Json& params = {}, const SendOptions& options = {}) {
    return GetValueOrDie(GetValueOrDie(client_->Request(method, params, options)).Result());
  }

  TestDirectory scratch_;
  Fifo events_{scratch_.Path("events")};
  std::atomic<int> calls_ = 0;
  Server server_{{.name = "test",
                  .list = [](Era) { return GetValueOrDie(JsonText::Parse("[]")); },
                  .call = [this](const ToolCall& call) { return Call(call); }}};
  Fd socket_;
  std::unique_ptr<HttpServer> http_;
  std::jthread serving_;
  std::unique_ptr<Client> client_;
};

class Either : public Served, public ::testing::WithParamInterface<std::string> {
  void SetUp() override { Start(GetParam() == "http"); }
};
INSTANTIATE_TEST_SUITE_P(Transport, Either, ::testing::Values("stdio", "http"),
                         [](const auto& test) { return test.param; });

class Http : public Served {
  void SetUp() override { Start(/*http=*/true); }
};

TEST_P(Either, ModernResultsSayWhatTheyAreAndWhoSentThem) {
  Json found = Result("server/discover");
  EXPECT_EQ(found["supportedVersions"][0], "2026-07-28");
  EXPECT_EQ(found["resultType"], "complete");
  EXPECT_EQ(found["_meta"][kServerKey]["name"], "test");
  EXPECT_EQ(Result("tools/list")["cacheScope"], "private");
  EXPECT_EQ(Error(client_->Request("ping", {}))["code"], kMethodNotFound);
}

TEST_P(Either, LegacyClientsShakeHands) {
  const SendOptions legacy{.version = "2025-06-18"};
  EXPECT_EQ(Result("initialize", {{"protocolVersion", "2025-06-18"}}, legacy)["protocolVersion"],
            "2025-06-18");
  EXPECT_EQ(Result("initialize", {{"protocolVersion", "1999"}}, legacy)["protocolVersion"],
            "2025-11-25");
  EXPECT_EQ(GetValueOrDie(
                client_->Send(R"({"jsonrpc":"2.0","method":"notifications/initialized"})", legacy))
                .response,
            "");
  EXPECT_EQ(Dump(Result("ping", {}, legacy)), "{}");
  EXPECT_EQ(Dump(Result("tools/list", {}, legacy)), R"({"tools":[]})");
}

TEST_P(Either, AnUnsupportedVersionListsTheSupportedOnes) {
  Json error = Error(client_->Request("tools/list", {}, {.version = "2099-01-01"}));
  EXPECT_EQ(error["code"], kUnsupportedVersion);
  EXPECT_EQ(error["data"]["requested"], "2099-01-01");
  EXPECT_EQ(error["data"]["supported"].size(), 5U);
}

TEST_P(Either, IdsComeBackAsWritten) {
  for (const char* id : {"0", "9007199254740993", R"("é")"}) {
    const std::string ping = absl::StrCat(R"({"jsonrpc":"2.0","method":"ping","id":)", id, "}");
    EXPECT_THAT(GetValueOrDie(client_->Send(ping, {.version = "2025-11-25"})).response,
                HasSubstr(absl::StrCat("\"id\":", id, ",")));
  }
}

TEST_P(Either, BadMessagesGetAnErrorAndTheServerGoesOn) {
  const std::pair<std::string, int> cases[] = {
      {"{nope", kParseError},
      {"\"\xff\"", kParseError},
      {std::string(100000, '[') + std::string(100000, ']'), kParseError},
      {"[]", kInvalidRequest},
      {R"({"jsonrpc":"1.0","id":1,"method":"ping"})", kInvalidRequest},
      {R"({"jsonrpc":"2.0","id":null,"method":"ping"})", kInvalidRequest},
      {R"({"jsonrpc":"2.0","id":1,"method":"server/discover"})", kInvalidParams}};
  for (const auto& [message, code] : cases) {
    EXPECT_EQ(Error(client_->Send(message, {}))["code"], code) << message.substr(0, 60);
  }
  EXPECT_THAT(Dump(Error(client_->Send(std::string(kMaxMessageBytes + 1, 'x'), {}))),
              HasSubstr("16 MiB"));
  EXPECT_THAT(client_->CallTool("echo", 3), FailsWith("an object as arguments"));
  EXPECT_EQ(calls_, 0);
  EXPECT_THAT(client_->CallTool("echo", Json::object()), IsOk());
}

TEST_P(Either, ConcurrentCallsGetTheirOwnReplies) {
  std::vector<std::jthread> callers(16);
  for (int i = 0; i < 16; ++i) {
    callers[i] = std::jthread([this, i] {
      const Json arguments = {{"text", std::string(static_cast<size_t>(i) * 9000, 'x')}};
      for (int round = 0; round < 5; ++round) {
        EXPECT_TRUE(GetValueOrDie(client_->CallTool("echo", arguments))["structuredContent"] ==
                    arguments);
      }
    });
  }
}

TEST_P(Either, LongCallsHoldUpNothingAndCanBeCancelled) {
  std::stop_source stop;
  std::vector<std::future<absl::Status>> calls(40);
  for (auto& call : calls) call = Block({.stop = stop.get_token()});
  EXPECT_THAT(client_->CallTool("echo", Json::object()), IsOk());
  stop.request_stop();
  for (auto& call : calls) {
    EXPECT_TRUE(absl::IsCancelled(call.get()));
    EXPECT_EQ(events_.Receive(), "cancelled");
  }
}

TEST_P(Either, ClosingAbandonsWhatIsRunning) {
  std::future<absl::Status> call = Block({});
  serving_ = {};
  EXPECT_EQ(events_.Receive(), "abandoned");
  const absl::Status status = call.get();
  EXPECT_FALSE(status.ok() || NeverRan(status)) << status;
}

TEST_P(Either, ProgressRisesAndPrecedesTheReply) {
  const Exchange exchange = GetValueOrDie(
      client_->Request("tools/call", {{"name", "echo"}, {"_meta", {{"progressToken", 5}}}}));
  EXPECT_THAT(exchange.notifications,
              ::testing::ElementsAre(HasSubstr(R"("progressToken":5,"progress":1)"),
                                     HasSubstr(R"("progress":2)")));
  EXPECT_THAT(exchange.Result(), IsOk());
}

TEST_F(Http, ADroppedConnectionIsNotACancellation) {
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(Block({.deadline = Deadline::After(absl::Seconds(2))}).get()));
  EXPECT_EQ(events_.Receive(), "abandoned");
}

TEST_F(Http, AStrangerRunsNothing) {
  const std::tuple<const char*, const char*, int> cases[] = {
      {"Authorization", "", 401},
      {"Authorization", "Bearer secre", 401},
      {"Authorization", "secret", 401},
      {"Origin", "http://evil.example", 403},
      {"Origin", "null", 403},
      {"Origin", "http://localhost.evil.example", 403},
      {"Host", "evil.example:80", 403},
      {"Host", "127.0.0.1.evil.example", 403},
      {"Content-Type", "text/plain", 415},
      {kNameHeader, "other", 400},
      {kMethodHeader, "", 400},
      {kVersionHeader, "2025-11-25", 400}};
  for (const auto& [name, value, status] : cases) {
    const Exchange exchange = GetValueOrDie(
        client_->Request("tools/call", {{"name", "echo"}}, {.headers = {{name, value}}}));
    EXPECT_EQ(exchange.http_status, status) << name << ": " << value;
    EXPECT_TRUE(NeverRan(exchange.Result().status()));
  }
  EXPECT_EQ(calls_, 0);
  EXPECT_THAT(client_->CallTool("echo", {},
                                {.headers = {{"Origin", "http://localhost:3000"},
                                             {kNameHeader, "=?base64?ZWNobw==?="}}}),
              IsOk());
}

TEST_F(Http, OneSessionCannotCancelAnothersRequest) {
  const auto in = [](const char* session) {
    return SendOptions{.version = "2025-11-25", .headers = {{kSessionHeader, session}}};
  };
  const std::jthread caller([&] {
    EXPECT_THAT(
        client_->Send(R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"block"}})",
                      in("a")),
        IsOk());
  });
  EXPECT_EQ(events_.Receive(), "begun");
  EXPECT_THAT(
      client_->Send(
          R"({"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}})",
          in("b")),
      IsOk());
  serving_ = {};
  EXPECT_EQ(events_.Receive(), "abandoned");
}

TEST_F(Http, AnUnsupportedVersionHeaderIsNamed) {
  const SendOptions options{.version = "2024-11-05", .headers = {{kVersionHeader, "1999"}}};
  EXPECT_EQ(Error(client_->Request("tools/list", {}, options))["code"], kUnsupportedVersion);
}

TEST_F(Http, AnIdleConnectionHasNoThread) {
  Result("tools/list");
  const size_t thread_count = ListDir("/proc/self/task").size();
  const std::string url = http_->url();
  const sockaddr_in address{
      AF_INET, htons(std::stoi(url.substr(url.rfind(':') + 1))), {htonl(INADDR_LOOPBACK)}};
  std::vector<Fd> sockets;
  for (int i = 0; i < 200; ++i) {
    const Fd& socket = sockets.emplace_back(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ASSERT_EQ(connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
  }
  // Its connection is accepted after those.
  EXPECT_THAT(GetValueOrDie(Client::Http(url, "secret"))->Request("tools/list", {}), IsOk());
  EXPECT_LT(ListDir("/proc/self/task").size(), thread_count + 10);
}

TEST_F(Http, APortCannotBeShared) {
  const std::string url = http_->url();
  EXPECT_THAT(HttpServer::Bind({.port = std::stoi(url.substr(url.rfind(':') + 1)), .token = "t"}),
              FailsWith("in use"));
}

TEST_F(Served, AClientThatDoesNotReadCannotHoldUpAStop) {
  const std::string request = absl::StrCat(
      R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"a":")",
      std::string(4 << 20, 'x'), "\"}}}\n");
  const Pipe in = GetValueOrDie(MakePipe());
  Pipe out = GetValueOrDie(MakePipe());
  serving_ = std::jthread([&](const std::stop_token& stop) {
    StdioServer(in.read.get(), out.write.get()).Serve(server_, stop);
  });
  EXPECT_THAT(WriteAll(in.write.get(), request), IsOk());
  WaitReadable(out.read.get(), Deadline::Never());
  serving_ = {};
  out.write.Close();
  const std::string sent = GetValueOrDie(ReadAll(out.read.get()));
  EXPECT_THAT(sent.substr(0, 100), HasSubstr("result"));
  EXPECT_FALSE(sent.ends_with('\n'));
}

TEST(Client, RefusesWhatIsNotAUrlOrAToken) {
  for (const char* url : {"", "localhost:1", "ftp://h/", "http://", "http://h:x/",
                          "http://h:99999/", "http://u:p@h/", "http://h/a b"}) {
    EXPECT_THAT(Client::Http(url, "t"), FailsWith("the URL must be")) << url;
  }
  EXPECT_THAT(Client::Http("https://[::1]/mcp", "t\r\nX: y"), FailsWith("printable"));
}

TEST(Client, GivesUpOnAServerThatExitsOrNeverReads) {
  EXPECT_FALSE(GetValueOrDie(Client::Stdio({.argv = {"true"}}))->Request("ping", {}).ok());
  const auto deaf = GetValueOrDie(Client::Stdio({.argv = {"sleep", "1000"}}));
  EXPECT_THAT(
      deaf->Send(std::string(1 << 20, 'x'), {.deadline = Deadline::After(absl::Milliseconds(50))}),
      FailsWith("in time"));
}

TEST(Server, AnswersEveryDamagedRequestWithValidJson) {
  Server server({.list = [](Era) { return JsonText(); },
                 .call = [](const ToolCall&) { return CallResult(); }});
  const std::string whole =
      R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{},)"
      R"("_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}})";
  std::mt19937 random(3);
  for (int i = 0; i < 3000; ++i) {
    std::string text = whole;
    text.replace(random() % text.size(), random() % 4, 1, "\"{}[]:,1n\\\xff"[random() % 11]);
    auto [reply, request] = server.Accept(text, nullptr, {});
    if (request) reply = request->Run([](const std::string&) {});
    EXPECT_TRUE(reply.http_status == 202 || JsonDoc::Parse(reply.body).ok()) << text;
  }
}

TEST(Token, IsReadAsPeopleSaveItAndMadeOnce) {
  const TestDirectory scratch;
  EXPECT_EQ(GetValueOrDie(ReadToken(scratch.Write("my token", "\xEF\xBB\xBF\r\nabc\r\n\r\n"))),
            "abc");
  EXPECT_THAT(ReadOrMakeToken(scratch.Write("empty", "\n")), FailsWith("one token"));
  EXPECT_THAT(ReadToken(scratch.Write("two", "a\nb")), FailsWith("one token"));
  const std::string made = GetValueOrDie(ReadOrMakeToken(scratch.Path("new/token")));
  EXPECT_EQ(made.size(), 64U);
  EXPECT_EQ(GetValueOrDie(ReadOrMakeToken(scratch.Path("new/token"))), made);
}

}  // namespace
}  // namespace baton::mcp
