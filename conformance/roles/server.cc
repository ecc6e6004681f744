// The server role: the suite is the host.

#include <fcntl.h>

#include <algorithm>
#include <set>
#include <thread>

#include "baton/apps/remote/remote_client.h"
#include "baton/base/clock.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/conformance/expectation.h"
#include "baton/conformance/roles/roles.h"
#include "baton/execution_view/execution_view.h"

namespace baton::conformance {
namespace {

// Adds the keys that `execution` may not have, in a reply's output or in any of its items.
void CollectForeignKeys(const Json& output, Json& keys) {
  static const std::set<std::string> kKeys = {
      "state", "outcome", "exit_code", "job_id", "next", "observation_ref", "observation_token"};
  for (const auto& member : Get(output, "execution").items()) {
    if (!kKeys.contains(member.key())) keys.push_back(member.key());
  }
  for (const Json& item : Get(output, "items")) CollectForeignKeys(item, keys);
}

Json ObserveExchange(const mcp::Exchange& exchange) {
  const Json response = ParseJson(exchange.response).value_or(Json());
  const Json& reply = Get(response, "result", "structuredContent");
  Json observed = reply.is_object() ? reply : Json::object();
  observed["member_count"] = observed.size();
  observed["is_error"] = Get(response, "result", "isError") == true;
  CollectForeignKeys(Get(reply, "output"), observed["foreign_keys"] = Json::array());
  if (response.contains("error")) observed["rpc_error"] = Get(response, "error", "code");
  observed["refused"] =
      response.contains("error") || observed["is_error"] == true || Get(reply, "success") == false;
  observed["http_status"] = exchange.http_status;
  return observed;
}

Json MakeArguments(const ServerCall& call, const Json& observed) {
  Json arguments = ParseCaseJson(call.arguments(), observed);
  if (!arguments.is_object()) arguments = Json::object();
  const bool is_wait = call.tool() == "wait_for_job_readiness";
  for (const std::string& name : call.job()) {
    const Json& id = Get(observed, name, "output", "execution", "job_id");
    if (is_wait) {
      arguments["job_ids"].push_back(id);
      arguments.emplace("mode", "all");
      arguments.emplace("wait_secs", 15);
    } else if (call.tool() == "observe_jobs") {
      arguments["items"].push_back({{"job_id", id}});
    } else {
      arguments["job_id"] = id;
    }
  }
  // Only the command tools and observe_jobs have the view.
  const bool has_view = call.job().empty() || call.tool() == "observe_jobs";
  if (call.wc().empty() && has_view) execution_view::OptIn(arguments);
  if (!call.wc().empty() && call.wc() != "none") arguments["_wc"] = ParseCaseJson(call.wc(), {});
  return arguments;
}

absl::Status MakeCall(TestContext& context, const Upstream& upstream, const ServerCall& call) {
  if (!call.shell().empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string output, upstream.RunScript(call.shell()));
    context.Log("suite",
                absl::StrCat(call.shell(), " gives ", Dump(context.observed[call.as()] = output)));
    return absl::OkStatus();
  }
  Json arguments = MakeArguments(call, context.observed);
  context.Log("suite", absl::StrCat(call.through_gateway() ? "through the gateway, " : "",
                                    call.tool(), " ", Dump(arguments)));
  for (const char* key : {"command", "script"}) {
    if (arguments.contains(key)) arguments[key] = upstream.MakeCommand(Str(arguments[key]));
  }
  StopScope cancellation(context.stop);
  mcp::SendOptions options{.stop = cancellation.token()};
  if (call.legacy()) options.version = mcp::kLegacyVersions[0];
  if (call.without_token()) options.headers["Authorization"] = "";
  std::jthread canceller;
  if (call.cancel()) {
    canceller = std::jthread([&] {
      upstream.RunScript("await 'grep -q begin fx'").IgnoreError();
      cancellation.Stop();
    });
  }
  const absl::Duration start = GetMonotonicTime();
  const absl::StatusOr<mcp::Exchange> exchange = upstream.CallTool(
      call.tool(), upstream.CompleteArguments(call.tool(), arguments, call.becomes_job()),
      call.through_gateway(), options);
  if (call.cancel() && absl::IsCancelled(exchange.status())) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(exchange.status());
  context.Log("server", exchange->response);
  Json& observed = context.observed[call.as()] = ObserveExchange(*exchange);
  observed["seconds"] = absl::ToDoubleSeconds(GetMonotonicTime() - start);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Server> ConnectToSubject(const Options& options, const std::stop_token& stop) {
  Server server{.project = options.project};
  if (options.url.empty()) {
    ABSL_ASSIGN_OR_RETURN(TempDir directory, TempDir::Make());
    ABSL_ASSIGN_OR_RETURN(const Fd log,
                          Open(directory.path() + "/stderr", O_WRONLY | O_CREAT | O_APPEND));
    server.log_directory = std::make_shared<TempDir>(std::move(directory));
    ABSL_ASSIGN_OR_RETURN(server.client,
                          mcp::Client::Stdio({.argv = options.command, .err = log.get()}));
  } else {
    ABSL_ASSIGN_OR_RETURN(server.client, remote::ConnectToServer(options.url, options.token_file));
  }
  if (const absl::Status listed =
          server.ListTools(Deadline::After(options.timeout.value_or(absl::Seconds(15))), stop);
      !listed.ok()) {
    const std::string errors = server.ReadStderr(0);
    return RefusalError("this server gave no tools/list in MCP ", mcp::kModernVersion,
                        ", which the execution view needs: ", listed.message(),
                        errors.empty() ? "" : "\nits stderr: ", TakeLastChars(errors, 2000));
  }
  const auto has_view = [](const Json& tool) {
    return Get(tool, "inputSchema", "properties").contains("_wc");
  };
  if (std::none_of(server.tools.begin(), server.tools.end(), has_view))
    return RefusalError(
        "this server does not offer the execution view: none of its tools takes `_wc`");
  return server;
}

absl::Status RunServerCase(TestContext& context, const Options& options, const Server& server) {
  const Case& spec = context.spec;
  if (options.url.empty() && std::ranges::any_of(spec.call(), &ServerCall::without_token))
    return absl::UnimplementedError("it is for HTTP, and this is stdio");
  context.observed["padding"] = std::string(70'000, 'x');
  if (!spec.required_tool().empty() && !server.HasTool(spec.required_tool()))
    return absl::UnimplementedError("the server does not list the optional tool " +
                                    spec.required_tool());
  if (spec.call().empty()) {
    for (const Json& tool : server.tools) context.observed["tools"][Str(Get(tool, "name"))] = tool;
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const auto upstream, Upstream::Open(context, &server));
  for (const ServerCall& call : spec.call()) {
    ABSL_RETURN_IF_ERROR(MakeCall(context, *upstream, call));
  }
  return absl::OkStatus();
}

}  // namespace baton::conformance
