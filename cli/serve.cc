#include "baton/apps/server/serve.h"

#include <memory>

#include "absl/time/time.h"
#include "baton/base/status.h"
#include "baton/cli/subcommands.h"

namespace baton::cli {

void AddServe(Command baton) {
  struct Flags {
    server::Options options;
    std::optional<absl::Duration> sync_wait;
    std::optional<int64_t> result_budget;
  };
  const auto flags = std::make_shared<Flags>();
  server::Options& options = flags->options;
  baton.AddSubcommand("serve", "Run the MCP server, on stdio or HTTP")
      .AddOption("--root DIR", options.roots,
                 "A project, known by its directory's name (default: .)")
      .AddOption("--state DIR", options.state,
                 "Where Jobs are kept (default: $XDG_STATE_HOME/baton)")
      .AddOption("--sync-wait DURATION", flags->sync_wait,
                 "How long a call waits before its command becomes a Job (default: 10s)")
      .AddOption("--http [HOST:]PORT", options.http,
                 "Serve HTTP, on 127.0.0.1 unless HOST is given")
      .AddOption("--token-file FILE", options.token_file,
                 "The bearer token, made if missing (default: `token` in the state directory)")
      .AddOption("--result-budget BYTES", flags->result_budget,
                 "The largest compact view; lower it to test a host (default: 524288)")
      .SetAction([flags]() -> absl::StatusOr<int> {
        // Clients take a longer silence for a dead connection.
        if (flags->sync_wait > absl::Minutes(1)) return InvalidError("--sync-wait is at most 1m");
        flags->options.sync_wait = flags->sync_wait.value_or(flags->options.sync_wait);
        flags->options.result_budget = flags->result_budget;
        return server::Serve(flags->options);
      });
}

}  // namespace baton::cli
