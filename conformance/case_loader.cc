#include "baton/conformance/case_loader.h"

#include <algorithm>
#include <set>
#include <utility>

#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/conformance/expectation.h"
#include "baton/conformance/hosts/hosts.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"

namespace baton::conformance {
namespace {

constexpr char kChainCases[] = {
#embed "cases/chain.textproto" suffix(, 0)
};
constexpr char kEngineCases[] = {
#embed "cases/engine.textproto" suffix(, 0)
};
constexpr char kFaultsCases[] = {
#embed "cases/faults.textproto" suffix(, 0)
};
constexpr char kHandoffCases[] = {
#embed "cases/handoff.textproto" suffix(, 0)
};
constexpr char kHostCases[] = {
#embed "cases/host.textproto" suffix(, 0)
};
constexpr char kRunnerCases[] = {
#embed "cases/runner.textproto" suffix(, 0)
};
constexpr char kServerCases[] = {
#embed "cases/server.textproto" suffix(, 0)
};
constexpr char kWorkflowsCases[] = {
#embed "cases/workflows.textproto" suffix(, 0)
};

constexpr std::pair<std::string_view, std::string_view> kRoleCases[] = {
    {"", kChainCases},    {"engine", kEngineCases}, {"handoff", kHandoffCases},
    {"host", kHostCases}, {"runner", kRunnerCases}, {"server", kServerCases}};

class FirstError final : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int, absl::string_view message) override {
    status.Update(InvalidError("line ", line + 1, ": ", message));
  }

  absl::Status status;
};

// Returns whether `role` can run the scenario of `spec`, which must have only one.
bool HasScenarioOfRole(const Case& spec, const std::string& role) {
  const std::pair<bool, bool> scenarios[] = {
      {spec.has_chain(), role != "engine" && role != "handoff"},
      {!spec.script().empty(), role.empty()},
      {spec.call_size() > 0, role == "server"},
      {spec.has_launches(), role == "handoff"},
      {spec.run_size() > 0, role == "runner"},
      {spec.request_size() > 0, role == "engine"}};
  const auto count = std::ranges::count(scenarios, true, &std::pair<bool, bool>::first);
  // A server's tools are observed without a call.
  if (count == 0) return role == "server";
  return count == 1 && std::ranges::contains(scenarios, std::pair(true, true));
}

// A misspelled name would make `absent`, `!=` and `!~` hold.
absl::Status CheckObservedName(const Case& spec, const std::string& expectation) {
  std::set<std::string> names;
  for (const ServerCall& call : spec.call()) names.insert({call.as(), "tools"});
  for (const RunnerRun& run : spec.run()) names.insert(run.as());
  for (const EngineRun& run : spec.request()) names.insert(run.as());
  const std::string name = expectation.substr(0, expectation.find_first_of(". "));
  if (names.empty() || names.contains(name)) return absl::OkStatus();
  return InvalidError("'", expectation, "': no part of the scenario has `as: \"", name, "\"`");
}

absl::Status ValidateCase(const Case& spec, const std::string& role) {
  if (!HasScenarioOfRole(spec, role))
    return InvalidError("it needs one scenario of ",
                        role.empty() ? "a workflow" : "the role " + role,
                        ": `chain` for a host or a workflow, `call` for a server, `launches` for a "
                        "handoff, `run` for a runner, `request` for an engine");
  if (spec.expect().empty() && spec.should().empty()) return InvalidError("it has no `expect`");
  absl::Status status;
  for (const auto* lines : {&spec.expect(), &spec.should(), &spec.precondition(),
                            &spec.chain().expect_without_view()}) {
    for (const std::string& line : *lines) {
      status.Update(ValidateExpectation(line));
      status.Update(CheckObservedName(spec, line));
    }
  }
  std::vector<std::string_view> documents;
  for (const Fault* fault :
       {&spec.chain().dispatch(), &spec.chain().wait(), &spec.chain().observation()})
    documents.insert(documents.end(), {fault->patch(), fault->patch_without_view()});
  for (const ServerCall& call : spec.call())
    documents.insert(documents.end(),
                     {call.arguments(), call.wc() == "none" ? std::string_view() : call.wc()});
  for (const RunnerRun& run : spec.run())
    documents.insert(documents.end(), {run.calls(), run.handoff(), run.finished()});
  for (const EngineRun& run : spec.request()) documents.push_back(run.change());
  for (const std::string_view document : documents) status.Update(ValidateCaseJson(document));
  return status;
}

absl::StatusOr<Suite> ParseSuite(std::string_view text, const std::string& role) {
  Suite suite;
  FirstError errors;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  if (!parser.ParseFromString(StripBom(text), &suite))
    errors.status.Update(InvalidError("invalid text"));
  ABSL_RETURN_IF_ERROR(errors.status);
  if (suite.case_().empty()) return InvalidError("it has no `case`");
  std::set<std::string> ids;
  for (const Case& spec : suite.case_()) {
    if (spec.id().empty() || !ids.insert(spec.id()).second)
      return InvalidError("the case id '", spec.id(), "' is empty or repeated");
    ABSL_RETURN_IF_ERROR(AnnotateStatus("case '" + spec.id() + "'", ValidateCase(spec, role)));
  }
  return suite;
}

class Planner {
 public:
  explicit Planner(const std::string& role) : role_(role) {}

  // A workflow runs under every host that the role compares.
  void AddWorkflow(const Case& spec) {
    const std::string workflow = spec.id().substr(0, spec.id().find('/'));
    const bool is_fault = workflow == kFaultsWorkflow;
    if (role_ == "server" && spec.chain().result_budget() != 0) return;
    if (!role_.empty() && !is_fault) Add({"workflow/" + spec.id(), spec, workflow, role_});
    if (!role_.empty() && role_ != "server") return;
    for (const std::string host : kHostNames) {
      const bool must_pass =
          role_.empty() && (host == "compact" || (host == "ordinary" && !is_fault));
      Add({absl::StrCat(host, "/", spec.id()), spec, workflow, host, !must_pass});
    }
  }

  void AddCase(const Case& spec) {
    spec.has_chain() && role_ != "host" ? AddWorkflow(spec) : Add({spec.id(), spec});
  }

  std::vector<PlannedCase> TakeCases() { return std::move(cases_); }

 private:
  void Add(PlannedCase planned) {
    const auto earlier = std::ranges::find(cases_, planned.id, &PlannedCase::id);
    (earlier == cases_.end() ? cases_.emplace_back() : *earlier) = std::move(planned);
  }

  const std::string& role_;
  std::vector<PlannedCase> cases_;
};

}  // namespace

absl::StatusOr<std::vector<PlannedCase>> LoadCases(const std::string& role,
                                                   const std::vector<std::string>& paths) {
  Planner planner(role);
  for (const std::string_view text :
       {std::string_view(kWorkflowsCases), std::string_view(kFaultsCases)}) {
    if (role == "engine" || role == "handoff") break;
    ABSL_ASSIGN_OR_RETURN(const Suite suite, ParseSuite(text, role));
    for (const Case& spec : suite.case_()) planner.AddWorkflow(spec);
  }
  for (const auto& [name, text] : kRoleCases) {
    if (name != role) continue;
    ABSL_ASSIGN_OR_RETURN(const Suite suite, ParseSuite(text, role));
    for (const Case& spec : suite.case_()) planner.AddCase(spec);
  }
  for (const std::string& path : paths) {
    const absl::StatusOr<std::string> text = ReadFile(path, 16 << 20);
    if (!text.ok()) return InvalidError("--cases: ", text.status().message());
    const absl::StatusOr<Suite> suite = ParseSuite(*text, role);
    if (!suite.ok()) return InvalidError(path, ": ", suite.status().message());
    for (const Case& spec : suite->case_()) planner.AddCase(spec);
  }
  return planner.TakeCases();
}

}  // namespace baton::conformance
