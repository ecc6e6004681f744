#include "baton/apps/server/fixture.h"

#include <algorithm>
#include <utility>

#include "baton/base/digest.h"
#include "baton/base/process/process_tree.h"
#include "baton/execution_view/execution_view.h"

namespace baton::server {
namespace {

bool Includes(const Json& value, const Json& part) {
  if (part.is_array() && value.is_array()) {
    return std::equal(value.begin(), value.end(), part.begin(), part.end(), Includes);
  }
  if (!part.is_object()) return value == part;
  for (const auto& [key, member] : part.items()) {
    if (!Includes(Get(value, key), member)) return false;
  }
  return value.is_object();
}

MATCHER_P(HasMembers, text, "has " + text) { return Includes(arg, J(text)); }

}  // namespace

Json J(std::string_view text) { return GetValueOrDie(ParseJson(text)); }

::testing::Matcher<const Json&> Has(std::string_view members) {
  return HasMembers(std::string(members));
}

ServerTest::ServerTest() : marker_(GenerateRandomHex(8)) { client_ = Stdio(); }

ServerTest::~ServerTest() {
  client_ = nullptr;
  ProcessTree(marker_).Kill();
}

std::unique_ptr<mcp::Client> ServerTest::Stdio(SpawnOptions spawn) {
  if (spawn.argv.empty()) spawn.argv = ServeCommand(program_, options_);
  // As an outer marker, so that ending one server's tree does not end another's.
  spawn.env_changes.push_back(std::string(kTreeVariable) + "=" + marker_ + ":");
  spawn.env_changes.push_back("TMPDIR=" + state_.path());
  return GetValueOrDie(mcp::Client::Stdio(std::move(spawn)));
}

std::unique_ptr<LocalServer> ServerTest::Http() {
  return GetValueOrDie(LocalServer::Start(program_, options_));
}

Json ServerTest::Call(std::string_view tool, const Json& arguments) {
  return Get(GetValueOrDie(client_->CallTool(tool, arguments)), "structuredContent");
}

Json ServerTest::Compact(std::string_view tool, Json arguments) {
  execution_view::OptIn(arguments);
  return Get(Call(tool, arguments), "output");
}

Json ServerTest::Shell(std::string_view command, std::string_view more) {
  Json arguments = J(more);
  arguments["command"] = command;
  return Compact("run_shell", arguments);
}

std::string ServerTest::StartJob(std::string_view command, std::string_view more) {
  Json arguments = J(more);
  arguments["sync_wait_secs"] = 0;
  const Json output = Shell(command, Dump(arguments));
  EXPECT_THAT(output, Has(R"({"execution": {"outcome": "pending"}})"));
  return std::string(Str(Get(output, "execution", "job_id")));
}

Json ServerTest::End(const std::string& job_id) {
  return Compact(
      "observe_jobs",
      {{"items", {{{"job_id", job_id}}}}, {"wait_secs", 50}, {"wake_on", "terminal"}})["items"][0];
}

}  // namespace baton::server
