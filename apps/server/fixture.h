// What the tests of the real `baton serve` share.

#ifndef BATON_APPS_SERVER_FIXTURE_H_
#define BATON_APPS_SERVER_FIXTURE_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "baton/apps/server/local_server.h"
#include "baton/base/json.h"
#include "baton/base/testing/testing.h"
#include "baton/mcp/client.h"

namespace baton::server {

Json J(std::string_view text);

// Whether the object has each member of this JSON text, at any depth.
::testing::Matcher<const Json&> Has(std::string_view members);

// A project, which is also where the named pipes `gate` and `events` are, and a server on stdio.
class ServerTest : public ::testing::Test {
 protected:
  ServerTest();
  // Kills whatever any of the servers left running.
  ~ServerTest() override;

  // Another server on the same project and state.
  std::unique_ptr<mcp::Client> Stdio(SpawnOptions spawn = {});
  std::unique_ptr<LocalServer> Http();

  // A tool's `structuredContent`, in the ordinary view.
  Json Call(std::string_view tool, const Json& arguments);
  // Its `output`, in the compact view.
  Json Compact(std::string_view tool, Json arguments);
  Json Shell(std::string_view command, std::string_view more = "{}");
  // Returns the Job's id. The command must not end by itself at once.
  std::string StartJob(std::string_view command, std::string_view more = "{}");
  // The Job's item, in the compact view, once it has ended.
  Json End(const std::string& job_id);

  const std::string program_ = GetAbsolutePath("cli/baton");
  const TestDirectory project_;
  const TestDirectory state_;
  const Fifo gate_{project_.Path("gate")};
  const Fifo events_{project_.Path("events")};
  Options options_{
      .roots = {project_.path()}, .state = state_.path(), .sync_wait = absl::Minutes(1)};
  std::unique_ptr<mcp::Client> client_;

 private:
  std::string marker_;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_FIXTURE_H_
