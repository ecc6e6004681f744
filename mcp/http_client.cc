#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/mcp/client.h"
#include "curl/curl.h"

namespace baton::mcp {
namespace {

using namespace std::chrono_literals;

constexpr auto kConnectTimeout = 10s;
// How long a cancelled request may take to end, and how often the server is told meanwhile: the
// notification has its own connection, and may overtake the request.
constexpr auto kCancelGracePeriod = 4s;
constexpr auto kCancelInterval = 250ms;

// Debian, Red Hat, SUSE and Alpine. A bundled libcurl would look where it was built.
constexpr const char* kSystemBundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

bool IsPlain(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isgraph); }

template <auto kFree>
struct Deleter {
  void operator()(auto* handle) const { kFree(handle); }
};

// Collects the `data` of server-sent events, from bytes in any pieces.
class EventParser {
 public:
  std::vector<std::string> Add(std::string_view bytes) {
    std::vector<std::string> events;
    for (size_t end = 0; (end = bytes.find('\n')) != bytes.npos; bytes.remove_prefix(end + 1)) {
      std::string_view line = absl::StripSuffix(line_ += bytes.substr(0, end), "\r");
      if (line.empty() && !data_.empty()) events.push_back(std::exchange(data_, {}));
      if (absl::ConsumePrefix(&line, "data:")) {
        absl::StrAppend(&data_, data_.empty() ? "" : "\n", absl::StripPrefix(line, " "));
      }
      line_.clear();
    }
    line_ += bytes;
    return events;
  }

 private:
  std::string line_;
  std::string data_;
};

// One POST on a connection of its own.
class Transfer {
 public:
  Transfer(const std::string& url, const TrustStore& trust_store,
           const std::vector<std::string>& headers, std::string message,
           bool (*is_response)(JsonView))
      : exchange_{.request = std::move(message)}, is_response_(is_response) {
    if (easy_ == nullptr || multi_ == nullptr) {
      result_ = CURLE_OUT_OF_MEMORY;
      return;
    }
    for (const std::string& header : headers)
      headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    SetOption(CURLOPT_URL, url.c_str());
    SetOption(CURLOPT_HTTPHEADER, headers_.get());
    SetOption(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(exchange_.request.size()));
    SetOption(CURLOPT_POSTFIELDS, exchange_.request.data());
    SetOption(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    SetOption(CURLOPT_CONNECTTIMEOUT_MS, long{kConnectTimeout / 1ms});
    SetOption(CURLOPT_NOSIGNAL, 1L);
    // Or a proxy from the environment would see the token.
    SetOption(CURLOPT_PROXY, "");
    SetOption(CURLOPT_CAINFO, trust_store.file.empty() ? nullptr : trust_store.file.c_str());
    SetOption(CURLOPT_CAPATH,
              trust_store.directory.empty() ? nullptr : trust_store.directory.c_str());
    SetOption(CURLOPT_ERRORBUFFER, error_);
    SetOption(CURLOPT_PREREQFUNCTION, &BeforeRequest);
    SetOption(CURLOPT_PREREQDATA, this);
    SetOption(CURLOPT_WRITEFUNCTION, &OnBody);
    SetOption(CURLOPT_WRITEDATA, this);
    if (const CURLMcode added = curl_multi_add_handle(multi_.get(), easy_.get()); added != CURLM_OK)
      result_ = CURLE_OUT_OF_MEMORY;
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

  WaitResult RunUntil(Deadline deadline, const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { curl_multi_wakeup(multi_.get()); });
    while (!result_) {
      int count = 0;
      if (curl_multi_perform(multi_.get(), &count) != CURLM_OK) result_ = CURLE_OUT_OF_MEMORY;
      if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count))
        result_ = done->data.result;
      if (result_) break;
      if (stop.stop_requested()) return WaitResult::kStopped;
      if (deadline.HasExpired()) return WaitResult::kDeadline;
      const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(
          std::min<std::chrono::nanoseconds>(deadline.GetRemainingTime(), 1min));
      curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(timeout.count()), nullptr);
    }
    return WaitResult::kReady;
  }

  // Call it after RunUntil has returned kReady.
  absl::StatusOr<Exchange> TakeResult(std::string_view origin) {
    if (received_size_ > kMaxMessageBytes) return absl::ResourceExhaustedError(kTooLarge);
    if (result_ != CURLE_OK && (!is_event_stream_ || exchange_.response.empty())) {
      const std::string cause =
          absl::StrCat(origin, ": ", error_[0] != '\0' ? error_ : curl_easy_strerror(*result_));
      return was_sent_ ? absl::AbortedError("lost the connection to " + cause)
                       : absl::UnavailableError("cannot reach " + cause);
    }
    long status = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
    exchange_.http_status = static_cast<int>(status);
    exchange_.session = GetHeader(kSessionHeader);
    return std::move(exchange_);
  }

 private:
  void SetOption(CURLoption option, auto value) { curl_easy_setopt(easy_.get(), option, value); }

  std::string GetHeader(const std::string& name) const {
    curl_header* header = nullptr;
    return curl_easy_header(easy_.get(), name.c_str(), 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : "";
  }

  // libcurl calls this before each request that it sends, so no retry of its own can go out.
  static int BeforeRequest(void* self, char*, char*, int, int) {
    return std::exchange(static_cast<Transfer*>(self)->was_sent_, true) ? CURL_PREREQFUNC_ABORT
                                                                        : CURL_PREREQFUNC_OK;
  }

  static size_t OnBody(char* data, size_t, size_t size, void* self) {
    return static_cast<Transfer*>(self)->ReceiveBody({data, size}) ? size : CURL_WRITEFUNC_ERROR;
  }

  // Returns whether to read on.
  bool ReceiveBody(std::string_view bytes) {
    if (received_size_ == 0)
      is_event_stream_ = absl::StartsWithIgnoreCase(GetHeader("Content-Type"), "text/event-stream");
    received_size_ += bytes.size();
    if (received_size_ > kMaxMessageBytes) return false;
    if (!is_event_stream_) {
      exchange_.response += bytes;
      return true;
    }
    for (std::string& event : events_.Add(bytes)) {
      const JsonDoc doc = JsonDoc::Parse(event).value_or(JsonDoc());
      (is_response_(doc.root()) ? exchange_.response : exchange_.notifications.emplace_back()) =
          std::move(event);
    }
    return exchange_.response.empty();
  }

  Exchange exchange_;
  bool (*const is_response_)(JsonView);
  char error_[CURL_ERROR_SIZE] = {};
  std::unique_ptr<curl_slist, Deleter<curl_slist_free_all>> headers_;
  const std::unique_ptr<CURLM, Deleter<curl_multi_cleanup>> multi_{curl_multi_init()};
  const std::unique_ptr<CURL, Deleter<curl_easy_cleanup>> easy_{curl_easy_init()};
  std::optional<CURLcode> result_;
  bool was_sent_ = false;
  bool is_event_stream_ = false;
  size_t received_size_ = 0;
  EventParser events_;
};

class HttpClient : public Client {
 public:
  HttpClient(std::string origin, std::string path, std::string token, TrustStore trust_store)
      : origin_(std::move(origin)),
        url_(origin_ + std::move(path)),
        token_(std::move(token)),
        trust_store_(std::move(trust_store)) {}

  absl::StatusOr<Exchange> Send(std::string message, const SendOptions& options) override {
    if (options.stop.stop_requested()) return GaveUp(WaitResult::kStopped);
    const JsonDoc sent = JsonDoc::Parse(message).value_or(JsonDoc());
    Transfer transfer(url_, trust_store_, MakeHeaders(sent.root(), options), std::move(message),
                      IsResponse);
    const WaitResult waited = transfer.RunUntil(options.deadline, options.stop);
    if (waited == WaitResult::kReady) return transfer.TakeResult(origin_);
    if (waited == WaitResult::kStopped && sent.root()["id"].exists() &&
        Cancel(sent.root(), options, transfer)) {
      absl::StatusOr<Exchange> exchange = transfer.TakeResult(origin_);
      if (exchange.ok() && !exchange->response.empty()) return exchange;
    }
    return GaveUp(waited);
  }

 private:
  std::vector<std::string> MakeHeaders(JsonView message, const SendOptions& options) const {
    const auto encode = [](const std::string& text) {
      return IsPlain(text) ? text : absl::StrCat("=?base64?", absl::Base64Escape(text), "?=");
    };
    const JsonView params = message["params"];
    std::map<std::string, std::string> values = options.headers;
    values.emplace("Accept", "application/json, text/event-stream");
    values.emplace("Content-Type", "application/json");
    values.emplace("Authorization", token_.empty() ? "" : "Bearer " + token_);
    values.emplace("Connection", "close");
    values.emplace("Expect", "");
    values.emplace(kVersionHeader,
                   encode(params["_meta"][kVersionKey].String().value_or(options.version)));
    values.emplace(kMethodHeader, encode(message["method"].Str()));
    values.emplace(kNameHeader, encode(params["name"].Str()));
    std::vector<std::string> headers;
    headers.reserve(values.size());
    // libcurl omits a header that has no value, also one of its own.
    for (const auto& [name, value] : values)
      headers.push_back(absl::StrCat(name, value.empty() ? ":" : ": ", value));
    return headers;
  }

  // Returns whether `transfer` has ended.
  bool Cancel(JsonView request, const SendOptions& options, Transfer& transfer) {
    SendOptions notice{.deadline = Deadline::After(kCancelGracePeriod), .version = options.version};
    if (const auto session = options.headers.find(kSessionHeader); session != options.headers.end())
      notice.headers.insert(*session);
    while (!notice.deadline.HasExpired() && Send(Cancellation(request), notice).ok()) {
      if (transfer.RunUntil(Deadline::After(kCancelInterval), {}) == WaitResult::kReady)
        return true;
    }
    return transfer.RunUntil(Deadline::After(0ms), {}) == WaitResult::kReady;
  }

  const std::string origin_;
  const std::string url_;
  const std::string token_;
  const TrustStore trust_store_;
};

}  // namespace

TrustStore TrustStore::FromEnvironment() {
  const auto get_variable = [](const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  };
  return {get_variable("SSL_CERT_FILE"), get_variable("SSL_CERT_DIR")};
}

absl::StatusOr<std::unique_ptr<Client>> Client::Http(std::string_view url, std::string token,
                                                     TrustStore trust_store) {
  std::string_view rest = url;
  const bool has_scheme =
      absl::ConsumePrefix(&rest, "http://") || absl::ConsumePrefix(&rest, "https://");
  const std::string_view authority = rest.substr(0, rest.find('/'));
  const size_t colon = authority.ends_with(']') ? authority.npos : authority.rfind(':');
  int port = 80;
  if (!has_scheme || !IsPlain(url) || authority.empty() || colon == 0 ||
      authority.find_first_of("@?#") != authority.npos ||
      (colon != authority.npos && !absl::SimpleAtoi(authority.substr(colon + 1), &port)) ||
      port < 1 || port > 65535) {
    return InvalidError("the URL must be like http://HOST:PORT/mcp or https://HOST/mcp");
  }
  if (!IsPlain(token)) return InvalidError("a token must be printable ASCII, without spaces");
  static const CURLcode initialized = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialized != CURLE_OK) return absl::UnavailableError("cannot initialize libcurl");
  if (trust_store.file.empty() && trust_store.directory.empty()) {
    const auto* bundle = std::ranges::find_if(kSystemBundles, PathExists);
    if (bundle != std::end(kSystemBundles)) trust_store.file = *bundle;
  }
  const std::string_view path = rest.substr(authority.size());
  return std::make_unique<HttpClient>(std::string(url.substr(0, url.size() - path.size())),
                                      path.empty() ? "/mcp" : std::string(path), std::move(token),
                                      std::move(trust_store));
}

}  // namespace baton::mcp
