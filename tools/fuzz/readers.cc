#include "baton/tools/fuzz/readers.h"

#include <sys/mman.h>

#include <cstdlib>
#include <vector>

#include "absl/strings/str_cat.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/file_util.h"
#include "baton/base/json.h"
#include "baton/contract/wire.h"
#include "baton/execution_view/host.h"
#include "baton/handoff/handoff.h"
#include "baton/handoff/host.h"
#include "baton/journal/journal.h"
#include "baton/mcp/server.h"

namespace baton::fuzz {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

// What is read can be written, and reads back the same.
void ReadHandoff(std::string_view text) {
  const auto rewrite = [](const std::string& document) -> std::string {
    // Not setenv, which keeps every value that it was ever given.
    std::string variable = absl::StrCat(kHandoffVariable, "=", document);
    putenv(variable.data());
    const auto handoff = Handoff::FromEnvironment();
    unsetenv(kHandoffVariable);
    return handoff.ok() && *handoff ? WriteHandoff((*handoff)->coordinates()).value() : "";
  };
  const std::string written = rewrite(std::string(text));
  Require(rewrite(written) == written);
}

void ReadResultText(std::string_view text) {
  const absl::StatusOr<Result> result = DecodeResult("c1", text);
  if (!result.ok()) return;
  const std::string written = EncodeResult("c1", *result);
  Require(EncodeResult("c1", DecodeResult("c1", written).value()) == written);
  Require(ToOutcome("c1", *result).attempt->tokens() >= 0);
}

// Every finished entry that is read can be claimed.
void ReadJournalText(std::string_view text) {
  const Fd file(memfd_create("fuzz", MFD_CLOEXEC));
  Require(WriteAll(file.get(), text).ok());
  std::vector<Entry> entries;
  const auto keep = [&](Entry entry) { entries.push_back(std::move(entry)); };
  if (!ReadJournal(absl::StrCat("/proc/self/fd/", file.get()), keep).ok()) return;
  const auto journal = Journal::InMemory(entries).value();
  for (const Entry& entry : entries)
    Require(!entry.outcome.finished() || journal->Claim(entry.call).value());
}

// Every reply is one line of JSON.
void ReadMessage(std::string_view text) {
  mcp::Server server({.name = "fuzz",
                      .list = [](mcp::Era) { return JsonText::Of(std::vector<int>()); },
                      .call =
                          [](const mcp::ToolCall& call) {
                            if (call.progress) call.progress(call.name);
                            return mcp::CallResult{call.name, JsonText(call.arguments)};
                          }});
  const auto check = [](const std::string& reply) {
    Require(reply.empty() ||
            (JsonDoc::Parse(reply, 1000).ok() && reply.find('\n') == std::string::npos));
  };
  std::stop_source closing;
  closing.request_stop();
  const mcp::Headers headers{std::string(mcp::kModernVersion), "tools/call", "=?base64?dA==?="};
  for (const mcp::Headers* http : {&headers, static_cast<const mcp::Headers*>(nullptr)}) {
    const mcp::Server::Accepted accepted = server.Accept(text, http, closing.get_token());
    check(accepted.request ? accepted.request->Run(check).body : accepted.reply.body);
  }
}

// A host reads a pass only where the server decided one.
void ReadView(std::string_view text) {
  using namespace execution_view;
  const absl::StatusOr<Json> json = ParseJson(text);
  if (!json.ok()) return;
  ReadJob(*json, "j");
  Require(ReadCommand(*json).outcome != execution_view::Outcome::kPassed ||
          Get(*json, "output", "execution", "exit_code") == 0);
  const ToolResult canonical{Get(*json, "success") == true, Get(*json, "output")};
  ReadJob(ToJson(PresentObservation(canonical, View::kCompact, 2000)), "j");
  const Reading reading = ReadCommand(ToJson(PresentCommand(canonical, View::kCompact)));
  Require(reading.outcome != execution_view::Outcome::kPassed ||
          DecideCommand(canonical) == reading.outcome);
}

}  // namespace

const std::map<std::string, void (*)(std::string_view)>& Readers() {
  static const auto& readers =
      *new std::map<std::string, void (*)(std::string_view)>{{"handoff", ReadHandoff},
                                                             {"result", ReadResultText},
                                                             {"journal", ReadJournalText},
                                                             {"mcp", ReadMessage},
                                                             {"view", ReadView}};
  return readers;
}

}  // namespace baton::fuzz
