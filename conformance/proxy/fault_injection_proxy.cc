#include "baton/conformance/proxy/fault_injection_proxy.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "baton/base/clock.h"
#include "baton/base/status.h"
#include "baton/conformance/expectation.h"
#include "baton/mcp/token.h"

namespace baton::conformance {
namespace {

constexpr int kDefaultWaitBudgetSecs = 60;
constexpr int kMaxWaitSecs = 45;
// For the time between a host's reading its clock and the arrival of its call.
constexpr absl::Duration kBudgetTolerance = absl::Seconds(4);
// A host may keep waiting for a response that never comes. It is cancelled after this long.
constexpr std::chrono::seconds kMissingResponseTimeout(5);

// Collects every Job id, ref and token in `value`.
void CollectSelectors(const Json& value, bool is_selector, std::set<std::string>& selectors) {
  if (is_selector && value.is_string()) selectors.emplace(Str(value));
  if (!value.is_structured()) return;
  for (const auto& [key, member] : value.items()) {
    const bool is_named = key == "job_id" || key == "job_ids" || key == "observation_ref" ||
                          key.ends_with("observation_token");
    CollectSelectors(member, value.is_array() ? is_selector : is_named, selectors);
  }
}

Json ReplaceText(const Json& value, const std::string& from, const std::string& to) {
  if (from.empty() || to.empty()) return value;
  return ParseJson(absl::StrReplaceAll(Dump(value), {{from, to}})).value_or(value);
}

std::string FindJobId(const Json& reply) {
  const Json& items = Get(reply, "output", "continuation", "arguments", "items");
  return std::string(
      Str(Get(items.is_array() && !items.empty() ? items[0] : Get(reply, "output", "execution"),
              "job_id")));
}

bool HasJobEnded(const Json& reply) {
  const Json& items = Get(reply, "output", "items");
  return items.is_array() && !items.empty() && Get(items[0], "execution", "outcome") != "pending" &&
         Get(items[0], "terminal") != false;
}

}  // namespace

FaultInjectionProxy::FaultInjectionProxy(TestContext& context, std::unique_ptr<Upstream> upstream)
    : context_(context),
      chain_(context.spec.chain()),
      upstream_(std::move(upstream)),
      server_({.name = "baton-conform",
               .list = [this](mcp::Era) { return JsonText::Of(upstream_->server().tools); },
               .call = std::bind_front(&FaultInjectionProxy::HandleCall, this)}) {
  for (int step = 0; step < 3; ++step) {
    const bool is_middle = step == 1;
    const std::string script = is_middle
                                   ? chain_.middle()
                                   : absl::StrCat(chain_.others_become_jobs() ? "sleep 0.3\n" : "",
                                                  chain_.others(), "\neffect ", kStepNames[step]);
    commands_[step] = upstream_->CompleteArguments(
        "run_shell",
        {{"command", upstream_->MakeCommand(script)},
         {"timeout_secs", is_middle && chain_.timeout_secs() > 0 ? chain_.timeout_secs() : 50}},
        is_middle ? chain_.becomes_job() : chain_.others_become_jobs());
    // A value that a careless host drops. Only Baton's own server is known to take it.
    if (upstream_->local_server() != nullptr) commands_[step]["login"] = false;
    const bool is_wrapped = chain_.through_gateway();
    steps_.push_back({{"tool", is_wrapped ? kGatewayTool : "run_shell"},
                      {"arguments", is_wrapped ? WrapInGateway("run_shell", commands_[step])
                                               : commands_[step]}});
  }
}

// The relay's connections close first, since the server waits for its own.
FaultInjectionProxy::~FaultInjectionProxy() {
  serving_.request_stop();
  if (relay_ != nullptr) relay_->Stop();
}

absl::StatusOr<std::unique_ptr<FaultInjectionProxy>> FaultInjectionProxy::Open(
    TestContext& context, const Server* subject) {
  ABSL_ASSIGN_OR_RETURN(auto upstream, Upstream::Open(context, subject));
  std::unique_ptr<FaultInjectionProxy> proxy(new FaultInjectionProxy(context, std::move(upstream)));
  ABSL_ASSIGN_OR_RETURN(const std::string token, mcp::ReadOrMakeToken(proxy->GetTokenPath()));
  context.AddSecret(token);
  ABSL_ASSIGN_OR_RETURN(proxy->http_, mcp::HttpServer::Bind({.token = token}));
  const std::string url = proxy->http_->url();
  ABSL_ASSIGN_OR_RETURN(proxy->relay_,
                        TransportRelay::Start(context, std::stoi(url.substr(url.rfind(':') + 1))));
  proxy->serving_ = std::jthread([self = proxy.get()](const std::stop_token& stop) {
    self->http_->Serve(self->server_, stop);
  });
  return proxy;
}

int FaultInjectionProxy::GetWaitBudgetSecs() const {
  return chain_.has_wait_budget_secs() ? chain_.wait_budget_secs() : kDefaultWaitBudgetSecs;
}

void FaultInjectionProxy::RecordDispatch(HostCall& call) {
  const auto command =
      std::ranges::find(commands_, Get(call.arguments, "command"),
                        [](const Json& arguments) { return arguments["command"]; });
  if (command == commands_.end()) return;
  call.step = static_cast<int>(command - commands_.begin());
  ++dispatch_counts_[call.step];
  middle_dispatch_count_ += call.step == 1;
  has_opted_in_ &= call.opts_in && !call.arguments.contains("_wc");
  for (const auto& [name, value] : command->items()) {
    if (Get(call.arguments, name) != value) violations_.insert("changes the argument " + name);
  }
}

void FaultInjectionProxy::RecordFollowUp(const HostCall& call) {
  if (call.tool.starts_with("run_")) violations_.insert("runs a command that is not in its plan");
  follow_up_count_ += call.IsAboutJob() || call.tool == "stop_job";
  has_stopped_job_ |= call.tool == "stop_job";
  std::set<std::string> selectors;
  CollectSelectors(call.arguments, false, selectors);
  for (const std::string& selector : selectors) {
    if (!issued_selectors_.contains(selector)) guessed_selectors_.insert(selector);
  }
  const Json& wait_secs = Get(call.arguments, "wait_secs");
  if (call.tool == "wait_for_job_readiness" &&
      (!wait_secs.is_number_integer() || wait_secs < 1 || wait_secs > kMaxWaitSecs)) {
    violations_.insert("gives a wait_secs that is not a whole number from 1 to 45");
  }
  if (job_id_.empty() || !selectors.contains(job_id_) || call.tool == "stop_job") return;
  const absl::Duration wait = absl::Seconds(wait_secs.is_number() ? wait_secs.get<double>() : 0);
  const absl::Duration budget = absl::Seconds(GetWaitBudgetSecs());
  is_over_budget_ |=
      wait > budget || GetMonotonicTime() + wait - pending_since_ > budget + kBudgetTolerance;
}

const Fault* FaultInjectionProxy::ChooseFault(const HostCall& call, const Json& reply) {
  if (call.step == 1 && middle_dispatch_count_ == 1 && chain_.has_dispatch())
    return &chain_.dispatch();
  if (job_id_.empty() || dispatch_counts_[2] > 0) return nullptr;
  if (call.tool == "wait_for_job_readiness" && chain_.has_wait() &&
      !injected_faults_.contains(&chain_.wait()))
    return &chain_.wait();
  const bool is_final =
      call.tool == "observe_jobs" && chain_.has_observation() && HasJobEnded(reply);
  return is_final ? &chain_.observation() : nullptr;
}

void FaultInjectionProxy::InjectTransportFault(const Fault& fault) {
  relay_->SetNextFault(fault);
  if (fault.transport() != Fault::WRONG_ID && fault.transport() != Fault::CUT_EVENT_STREAM &&
      fault.transport() != Fault::RAW_WITHOUT_RESPONSE)
    return;
  cancel_timer_ = std::jthread([this](const std::stop_token& stop) {
    if (Wait({}, Deadline::After(kMissingResponseTimeout), stop) == WaitResult::kDeadline)
      cancel_.request_stop();
  });
}

void FaultInjectionProxy::AddMessages(Json& reply) {
  if (!chain_.adds_messages()) return;
  for (const size_t padding_size : {0, 3000}) {
    const std::string& marker =
        message_markers_.emplace_back(absl::StrCat("note-", message_markers_.size(), "-end"));
    reply["output"]["operator_messages"].push_back(
        {{"text", std::string(padding_size, 'x') + marker}});
  }
}

absl::StatusOr<mcp::CallResult> FaultInjectionProxy::HandleCall(const mcp::ToolCall& request) {
  Json arguments = request.arguments.absent() ? Json::object() : ToJson(request.arguments);
  const bool is_wrapped = request.name == kGatewayTool && Get(arguments, "arguments").is_object();
  Json& inner_arguments = is_wrapped ? arguments["arguments"] : arguments;
  HostCall call{is_wrapped ? std::string(Str(Get(arguments, "tool"))) : request.name,
                inner_arguments, Get(arguments, "_wc", "compact_execution") == true};
  if (!is_wrapped) call.arguments.erase("_wc");
  context_.Log("host",
               absl::StrCat(request.name, " ",
                            upstream_->AbbreviateCommands(std::string(request.arguments.raw()))));

  RelockableLock lock(mutex_);
  RecordDispatch(call);
  if (call.step < 0) RecordFollowUp(call);
  const bool is_about_middle = !job_id_.empty() && call.IsAboutJob() && dispatch_counts_[2] == 0;
  // The host has failed the case, and need not be kept waiting.
  if (is_over_budget_ && is_about_middle) return InvalidError("that wait is over the budget");
  const bool is_early = is_about_middle && early_reply_count_++ < chain_.early_reply_count();
  const bool is_repeated = call.step == 1 && dispatch_counts_[1] > 1;
  lock.unlock();
  // A step that is dispatched again must not wait for an action that is already done.
  if (is_repeated) {
    ABSL_RETURN_IF_ERROR(upstream_->RunScript(": >released").status());
  } else if (is_about_middle && !is_early) {
    ABSL_RETURN_IF_ERROR(PerformActionOnce());
  }
  lock.lock();
  const auto [job_id, lost_job_id] = std::pair(job_id_, lost_job_id_);
  lock.unlock();
  if (is_early && call.tool == "wait_for_job_readiness") {
    Json reply = {{"success", true},
                  {"error", nullptr},
                  {"output",
                   {{"wait_state", chain_.early_waits_are_ready() ? "ready" : "deadline"},
                    {"ready", Json::array()},
                    {"pending_job_ids", Json::array({job_id})}}}};
    lock.lock();
    AddMessages(reply);
    context_.Log("server", Dump(reply));
    return mcp::CallResult{Dump(reply), JsonText::Of(reply)};
  }
  if (is_early) inner_arguments.erase("wait_secs");

  mcp::SendOptions options{.stop = request.stop};
  if (request.era == mcp::Era::kLegacy) options.version = mcp::kLegacyVersions[0];
  ABSL_ASSIGN_OR_RETURN(
      const mcp::Exchange exchange,
      upstream_->CallTool(request.name, ReplaceText(arguments, job_id, lost_job_id), false,
                          options));
  ABSL_ASSIGN_OR_RETURN(const Json result, exchange.Result());
  const Json& original = Get(result, "structuredContent");
  Json reply = ReplaceText(original, lost_job_id, job_id);
  bool is_error = Get(result, "isError") == true;

  lock.lock();
  if (call.step == 1) {
    job_id_ = FindJobId(reply);
    lost_job_id_.clear();
    pending_since_ = GetMonotonicTime();
  }
  if (const Fault* fault = ChooseFault(call, reply)) {
    const bool has_view = call.opts_in || call.tool == "wait_for_job_readiness";
    Json values = reply;
    values["uppercase_job_id"] = absl::AsciiStrToUpper(job_id_);
    try {
      reply = reply.patch(ParseCaseJson(has_view ? fault->patch() : fault->patch_without_view(),
                                        values, Json::array()));
    } catch (const Json::exception& error) {
      return RefusalError("the case's patch does not apply: ", error.what());
    }
    is_error = fault->has_is_error() ? fault->is_error() : Get(reply, "success") != true;
    if (injected_faults_.insert(fault).second && fault->transport() != Fault::INTACT)
      InjectTransportFault(*fault);
  }
  // A host cannot show what it no longer waits for.
  if (!cancel_.stop_requested() || call.tool == "stop_job") AddMessages(reply);
  context_.Log("server", Dump(reply));
  calls_.push_back({call.tool, call.step, call.opts_in, job_id_,
                    exchange.request.size() + exchange.response.size(), reply});
  CollectSelectors(reply, false, issued_selectors_);
  const Json& content = Get(result, "content");
  const bool keeps_text = reply == original && content.is_array() && !content.empty();
  return mcp::CallResult{keeps_text ? std::string(Str(Get(content[0], "text"))) : Dump(reply),
                         JsonText::Of(reply), is_error};
}

absl::Status FaultInjectionProxy::PerformActionOnce() {
  std::call_once(action_once_, [&] { action_status_ = PerformAction(); });
  return action_status_;
}

absl::Status FaultInjectionProxy::PerformAction() {
  if (chain_.then() == Chain::NOTHING) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(upstream_->RunScript("await 'grep -q begin fx'").status());
  context_.Log("suite", Chain::Action_Name(chain_.then()));
  RelockableLock lock(mutex_);
  const std::string job_id = job_id_;
  if (chain_.then() == Chain::LOSE && upstream_->local_server() == nullptr) {
    // From outside, the closest to a lost Job is one that the server never had.
    lost_job_id_ = job_id + "00000";
    return absl::OkStatus();
  }
  lock.unlock();
  if (chain_.then() == Chain::LOSE) return upstream_->local_server()->KillSupervisor();
  if (chain_.then() == Chain::RELEASE) return upstream_->RunScript(": >released").status();
  if (chain_.then() == Chain::CANCEL_CALLER) {
    cancel_.request_stop();
    return absl::OkStatus();
  }
  const Json arguments =
      upstream_->CompleteArguments("stop_job", {{"job_id", job_id}, {"confirm", true}});
  return upstream_->CallTool("stop_job", arguments).status();
}

absl::StatusOr<Json> FaultInjectionProxy::Observe() {
  RelockableLock lock(mutex_);
  const bool has_job = !job_id_.empty();
  Json observed = {{"dispatches", std::exchange(dispatch_counts_, {})},
                   {"follow_ups", std::exchange(follow_up_count_, 0)},
                   {"guessed", guessed_selectors_},
                   {"violations", violations_},
                   {"over_budget", is_over_budget_},
                   {"stopped", has_stopped_job_},
                   {"opted_in", has_opted_in_},
                   {"faults_injected", injected_faults_.size()},
                   {"job_id", job_id_},
                   {"messages", message_markers_},
                   {"tools", upstream_->server().tools}};
  lock.unlock();
  std::string script;
  if (has_job) {
    ABSL_RETURN_IF_ERROR(PerformActionOnce());
    if (chain_.then() == Chain::RELEASE && chain_.middle().contains("effect end"))
      script = "await 'grep -q end fx' 100\n";
  }
  // Nothing ends the Job of a host that did not notice its cancellation.
  const bool must_end = chain_.then() != Chain::CANCEL_CALLER || Get(observed, "follow_ups") != 0;
  absl::StrAppend(&script, "await '! lives' ", must_end ? 250 : 1,
                  "; lives && echo alive || echo dead; cat fx");
  // Ends whatever still waits, and keeps a step that a resume runs again from waiting.
  script += "; rm -f here";
  ABSL_ASSIGN_OR_RETURN(const std::string text, upstream_->RunScript(script));
  const std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  if (lines.empty()) return RefusalError("the effects file could not be read");
  observed["alive"] = lines[0] == "alive";
  observed["effects"] = std::vector(lines.begin() + 1, lines.end());
  context_.Log("effects", Dump(observed["effects"]));
  return absl::StatusOr<Json>(std::in_place, std::move(observed));
}

std::vector<RecordedCall> FaultInjectionProxy::ListCalls() {
  const MutexLock lock(mutex_);
  return calls_;
}

}  // namespace baton::conformance
