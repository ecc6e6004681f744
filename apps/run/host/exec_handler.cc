#include "baton/apps/run/host/exec_handler.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "baton/apps/run/host/batch_runner.h"
#include "baton/apps/run/host/command_work.h"
#include "baton/apps/run/host/step_input.h"
#include "baton/base/diagnostics.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/mcp/token.h"

namespace baton::run {
namespace {

constexpr uint64_t kMaxStdinSize = uint64_t{1} << 30;
constexpr uint64_t kMaxTokenFileSize = 64 << 10;

// Programs whose first argument is a subcommand.
constexpr std::string_view kSubcommandPrograms[] = {
    "apt",    "apt-get", "aws",       "az",        "bazel",  "bazelisk", "brew",   "bun", "bundle",
    "cargo",  "cmake",   "conda",     "deno",      "docker", "dotnet",   "gcloud", "gh",  "git",
    "go",     "gradle",  "helm",      "kubectl",   "make",   "mvn",      "npm",    "pip", "pnpm",
    "podman", "poetry",  "systemctl", "terraform", "uv",     "yarn"};

// "npm ci", "deploy.sh". Any other argument might be a secret.
std::string GetDefaultCommandLabel(const std::vector<std::string>& argv) {
  std::string label = GetBaseName(argv[0]);
  const auto is_plain = [](char c) { return absl::ascii_islower(c) || c == '-'; };
  if (argv.size() > 1 && std::ranges::contains(kSubcommandPrograms, label) &&
      absl::ascii_islower(argv[1][0]) && std::ranges::all_of(argv[1], is_plain)) {
    absl::StrAppend(&label, " ", argv[1]);
  }
  return label;
}

std::string FindVariable(const std::vector<std::string>& entries, const std::string& name) {
  const auto found = std::ranges::find_if(
      entries, [&](const std::string& entry) { return entry.starts_with(name + "="); });
  return found == entries.end() ? "" : found->substr(name.size() + 1);
}

class ExecHandler {
 public:
  ExecHandler(const ClientRequest& request, ClientStub& client, const ExecOptions& options)
      : request_(request),
        client_(client),
        options_(options),
        run_(request.attempt.run),
        label_(options.common.label.empty() ? GetDefaultCommandLabel(options.argv)
                                            : options.common.label) {}

  absl::StatusOr<int> Run() {
    if (options_.common.reads_stdin) {
      ABSL_RETURN_IF_ERROR(SpoolStdin());
    } else if (!options_.common.batch.each) {
      ABSL_RETURN_IF_ERROR(CheckStdin());
    }
    if (!options_.url.empty()) server_ = ConnectToServer();
    if (options_.key) {
      definition_ = {};
    } else {
      definition_.environment =
          request_.attempt.environment.Record(request_.invocation.environment);
      definition_.directory = Digest(request_.invocation.working_directory);
      if (!options_.url.empty())
        definition_.target = ComputeSaltedDigest(salt(), options_.url + " " + options_.project);
    }
    return options_.common.batch.each ? RunItems() : RunSingle();
  }

 private:
  const std::string& salt() const { return run_.state().salt(); }
  std::string Digest(std::string_view text) const {
    return ComputeSaltedDigest(salt(), run_.workspace().RestoreOriginalRoot(text));
  }

  std::string DigestWords(std::vector<std::string> words) const {
    for (std::string& word : words) word = run_.workspace().RestoreOriginalRoot(word);
    return ComputeSaltedDigest(salt(), ShellJoin(words));
  }

  absl::Status CheckStdin() const {
    switch (GetStdinSource(request_)) {
      case StdinSource::kSharedWithScript:
        return RefusalError("'", label_,
                            "' shares its stdin with the script, as in a `while read` loop, and "
                            "could consume the script's input.\nAdd </dev/null to the command.");
      case StdinSource::kOwn:
        return RefusalError("'", label_,
                            "' has a pipe or a file as its stdin, which a replay would "
                            "ignore.\nAdd --stdin to make it part of the step.");
      case StdinSource::kNone:
        break;
    }
    return absl::OkStatus();
  }

  // The file has no name, since the data may be secret.
  absl::Status SpoolStdin() {
    std::string path = GetTempRoot() + "/baton-stdin-XXXXXX";
    stdin_file_ = Fd(mkostemp(path.data(), O_CLOEXEC));
    if (!stdin_file_.valid()) return ErrnoError("--stdin: cannot create a file in ", GetTempRoot());
    unlink(path.c_str());
    Sha256 digest;
    digest.Update(salt());
    for (uint64_t size = 0; size <= kMaxStdinSize;) {
      ABSL_ASSIGN_OR_RETURN(const std::string bytes, client_.ReadStdin(request_.stop));
      if (bytes.empty()) {
        definition_.stdin_content = digest.Finish().substr(0, 32);
        return absl::OkStatus();
      }
      digest.Update(bytes);
      ABSL_RETURN_IF_ERROR(AnnotateStatus("--stdin", WriteAll(stdin_file_.get(), bytes)));
      size += bytes.size();
    }
    return RefusalError("--stdin is over the limit of 1 GiB; pass the name of a file instead");
  }

  absl::StatusOr<std::unique_ptr<remote::RemoteCommandRunner>> ConnectToServer() {
    std::string token;
    if (!options_.token_file.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          const std::string text,
          client_.ReadFile(options_.token_file, kMaxTokenFileSize, request_.stop));
      ABSL_ASSIGN_OR_RETURN(token, mcp::ParseToken(text, options_.token_file));
    }
    const auto get_path = [&](const std::string& variable) {
      const std::string path = FindVariable(request_.invocation.environment, variable);
      return path.empty() || path.starts_with('/')
                 ? path
                 : request_.invocation.working_directory + "/" + path;
    };
    ABSL_ASSIGN_OR_RETURN(
        auto client,
        mcp::Client::Http(options_.url, std::move(token),
                          mcp::TrustStore{get_path("SSL_CERT_FILE"), get_path("SSL_CERT_DIR")}));
    return remote::RemoteCommandRunner::Create(std::move(client), options_.url, options_.project);
  }

  CommandWork::Options MakeWorkOptions(std::vector<std::string> argv) const {
    CommandWork::Options work{.request = request_,
                              .exec = options_,
                              .argv = std::move(argv),
                              .stdin_fd = stdin_file_.get()};
    work.server = server_.ok() ? absl::StatusOr<remote::RemoteCommandRunner*>(server_->get())
                               : server_.status();
    return work;
  }

  absl::StatusOr<StepRequest> MakeStep(const BatchItem* item) const {
    StepRequest step{.call = {.kind = std::string(kCommandKind), .label = label_},
                     .definition = definition_,
                     .program = program_,
                     .has_explicit_label = !options_.common.label.empty(),
                     .is_repeatable = options_.repeatable,
                     .has_check = options_.check.has_value(),
                     .working_directory = request_.invocation.working_directory,
                     .retry = GetRetryOptions(options_.common),
                     .item_files = ListItemFiles(item)};
    ABSL_ASSIGN_OR_RETURN(step.files, GetFileDeclarations(options_.common, item));
    std::vector<std::string> argv = options_.argv;
    if (item != nullptr) {
      ABSL_ASSIGN_OR_RETURN(argv, FillCommand(argv, *item, /*protect_scripts=*/false));
      step.item = step.definition->item = Digest(item->text);
      // A label is stored, so it holds the item, which might be a secret, only on request.
      const bool names_item = HasPlaceholder(options_.common.label, !item->columns.empty());
      ABSL_ASSIGN_OR_RETURN(step.call.label, names_item ? FillPlaceholders(label_, *item)
                                                        : absl::StrCat(label_, " #", item->number));
    }
    step.call.label = ToUtf8(step.call.label);
    if (options_.key) {
      step.definition->key = DigestWords({*options_.key, item != nullptr ? item->text : ""});
    } else {
      step.definition->arguments = DigestWords(std::move(argv));
    }
    step.call.input = step.definition->ToCommandInput();
    return step;
  }

  // Returns the messages about the stored stdout of a step that passed.
  std::string DescribeStdout(const StepOutcome& step, const std::string& label) const {
    const StoredStdout output = StoredStdout::FromJson(step.outcome.report.Doc().root());
    const absl::Status stored = CheckStoredStdout(run_.paths(), output);
    std::string_view problem;
    if (!stored.ok() && !step.is_replayed) {
      return FormatDiagnostic(absl::StrCat(
          "'", label, "' passed, but its stdout could not be stored: ", stored.message(),
          ".\nA resume will ask whether to keep it or run it again."));
    }
    if (step.is_replayed && output.is_incomplete)
      problem = "a background process still had it open";
    if (output.is_resolved) problem = "the step was resolved as passed";
    if (!stored.ok()) problem = "its copy was lost";
    return problem.empty() ? ""
                           : FormatDiagnostic(absl::StrCat("the replayed stdout of '", label,
                                                           "' may be incomplete: ", problem));
  }

  absl::StatusOr<int> RunSingle() {
    ABSL_ASSIGN_OR_RETURN(const StepRequest step, MakeStep(nullptr));
    CommandWork::Options work_options = MakeWorkOptions(options_.argv);
    work_options.client = &client_;
    CommandWork work(std::move(work_options));
    const absl::StatusOr<StepOutcome> result =
        request_.attempt.executor.ReplayOrExecuteStep(step, work, request_.stop);
    if (!result.ok()) {
      if (!work.detail().empty() && !result.status().message().contains(work.detail()))
        PrintDiagnostic(work.detail());
      const int exit_code = request_.attempt.HandleStepError(result.status(), request_.caller);
      return work.has_timed_out() ? kExitTimeout : exit_code;
    }
    if (!work.stdout_write_error().empty())
      return RefusalError("'", label_, "': stdout: ", work.stdout_write_error());
    std::string messages = result->outcome.finished() ? DescribeStdout(*result, label_) : "";
    if (result->is_replayed || !work.forwards_stdout()) {
      // Nothing else has printed it, so the script would continue with a part of its input.
      if (!result->is_replayed && !messages.empty())
        return RefusalError("the stdout of '", label_, "' could not be stored");
      uint64_t offset = 0;
      const auto write = [&](std::string_view bytes) {
        return client_.Write(STDOUT_FILENO, bytes, request_.stop);
      };
      ABSL_RETURN_IF_ERROR(CopyFile(run_.paths().stdout_copy(result->launch_id), offset, write));
    }
    if (!work.detail().empty()) messages += FormatDiagnostic(work.detail());
    if (work.has_timed_out())
      messages += FormatDiagnostic(
          absl::StrCat("'", label_, "' timed out after ",
                       absl::FormatDuration(options_.timeout.value_or(absl::Hours(7 * 24)))));
    ABSL_RETURN_IF_ERROR(client_.Write(STDERR_FILENO, messages, request_.stop));
    return result->exit_code;
  }

  static ItemResult FailItem(const BatchItem& item, std::string_view reason) {
    return {.stderr_text = FormatDiagnostic(absl::StrCat(
                "item #", item.number, ", '",
                EscapeControlCharacters(TakeFirstChars(item.text, 200)), "': ", reason))};
  }

  absl::StatusOr<ItemResult> RunItem(const BatchItem& item, ActiveBatch& batch, BatchWorker& worker,
                                     const std::stop_token& stop) const {
    ABSL_ASSIGN_OR_RETURN(StepRequest step, MakeStep(&item));
    step.batch = &batch;
    ABSL_ASSIGN_OR_RETURN(std::vector<std::string> argv,
                          FillCommand(options_.argv, item, /*protect_scripts=*/true));
    CommandWork::Options work_options = MakeWorkOptions(std::move(argv));
    work_options.item = &item;
    work_options.worker = &worker;
    CommandWork work(std::move(work_options));
    ABSL_ASSIGN_OR_RETURN(const StepOutcome outcome,
                          request_.attempt.executor.ReplayOrExecuteStep(step, work, stop));
    ItemResult result{.has_passed = true};
    if (outcome.outcome.finished()) {
      if (outcome.outcome.report == StoredStdout().ToJson()) return result;
      result.stderr_text = DescribeStdout(outcome, step.call.label);
      if (!outcome.is_replayed && !result.stderr_text.empty())
        return RefusalError("the stdout of '", step.call.label, "' could not be stored");
    } else {
      result = FailItem(item, work.detail().empty() ? outcome.outcome.Describe() : work.detail());
    }
    result.stdout_path = run_.paths().stdout_copy(outcome.launch_id);
    return result;
  }

  absl::StatusOr<int> RunItems() {
    const bool has_columns = options_.common.batch.column_separator.has_value();
    ABSL_RETURN_IF_ERROR(CheckCommandPlaceholders(options_.argv, has_columns));
    if (options_.check) {
      ABSL_RETURN_IF_ERROR(
          CheckCommandPlaceholders(MakeCheckCommand(*options_.check), has_columns));
    }
    definition_.batch_pattern =
        Digest(options_.key.value_or(definition_.GetLookupKey() + ShellJoin(options_.argv)));
    return RunBatch(
        request_, client_, options_.common.batch,
        {.run_item = std::bind_front(&ExecHandler::RunItem, this),
         .fail_item = FailItem,
         .note = {
             .pattern = definition_.batch_pattern, .label = ToUtf8(label_), .program = program_}});
  }

  const ClientRequest& request_;
  ClientStub& client_;
  const ExecOptions& options_;
  OpenedRun& run_;
  const std::string label_;
  const std::string program_ = Digest(GetBaseName(options_.argv[0])).substr(0, 12);
  // The parts that are the same for every item.
  StepDefinition definition_;
  Fd stdin_file_;
  absl::StatusOr<std::unique_ptr<remote::RemoteCommandRunner>> server_ = nullptr;
};

}  // namespace

absl::StatusOr<int> HandleExec(const ClientRequest& request, ClientStub& client,
                               const ExecOptions& options) {
  return ExecHandler(request, client, options).Run();
}

}  // namespace baton::run
