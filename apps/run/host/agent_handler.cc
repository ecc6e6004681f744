#include "baton/apps/run/host/agent_handler.h"

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "baton/apps/run/host/agent_step.h"
#include "baton/apps/run/host/batch_runner.h"
#include "baton/apps/run/host/step_decisions.h"
#include "baton/apps/run/host/step_input.h"
#include "baton/base/diagnostics.h"
#include "baton/base/digest.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/contract/wire.h"

namespace baton::run {
namespace {

constexpr int kMaxConsecutiveFailures = 10;
constexpr char kResolvedNotice[] = "a call was resolved as passed, so its answer is not known";

absl::StatusOr<JsonText> ParseOption(std::string_view source, std::string_view text) {
  absl::StatusOr<JsonText> json = JsonText::Parse(text);
  if (!json.ok()) return InvalidError(source, ": ", json.status().message());
  return json;
}

class AgentHandler {
 public:
  AgentHandler(const ClientRequest& request, ClientStub& client, const AgentOptions& options)
      : request_(request),
        client_(client),
        options_(options),
        caller_(request.attempt, request.caller, request.invocation.environment,
                request.invocation.working_directory) {}

  absl::StatusOr<int> Run() {
    ABSL_RETURN_IF_ERROR(CheckStdin());
    ABSL_RETURN_IF_ERROR(ReadInputs());
    return options_.common.batch.each ? RunItems() : RunSingle();
  }

 private:
  absl::Status CheckStdin() const {
    const bool reads_stdin = options_.common.reads_stdin || options_.common.batch.each ||
                             options_.prompt_file == "-" || options_.prompt_file == "/dev/stdin";
    // A program such as Node.js gives every child a socket, whether or not it writes to it.
    if (reads_stdin || GetStdinSource(request_) != StdinSource::kOwn ||
        request_.invocation.in.kind == StreamInfo::Kind::kSocket) {
      return absl::OkStatus();
    }
    return RefusalError(
        "`baton agent` has a pipe or a file as its stdin, which the agent would not see.\n",
        options_.input ? "Put its data in --input, and add </dev/null."
                       : "Add --stdin to append it to the prompt.");
  }

  absl::StatusOr<std::string> ReadText(std::string_view flag, const std::string& path) {
    const absl::StatusOr<std::string> text =
        client_.ReadFile(path, kMaxResultBytes / 2, request_.stop);
    if (absl::IsCancelled(text.status())) return text.status();
    if (!text.ok()) return InvalidError(flag, ": ", text.status().message());
    if (ToUtf8(*text) != *text)
      return InvalidError(flag, ": ", path == "-" ? "stdin" : path, " is not UTF-8");
    return std::string(StripBom(*text));
  }

  absl::Status ReadInputs() {
    prompt_ = options_.prompt;
    if (options_.prompt_file) {
      ABSL_ASSIGN_OR_RETURN(const std::string text,
                            ReadText("--prompt-file", *options_.prompt_file));
      // However its lines end, it is the same prompt, and so the same call.
      prompt_ = absl::StripAsciiWhitespace(absl::StrReplaceAll(text, {{"\r\n", "\n"}}));
    }
    if (prompt_ && IsBlank(*prompt_)) return InvalidError("the prompt is empty");
    if (options_.common.reads_stdin) {
      ABSL_ASSIGN_OR_RETURN(const std::string text, ReadText("--stdin", "-"));
      absl::StrAppend(
          &*prompt_, "\n\n",
          absl::StripTrailingAsciiWhitespace(absl::StrReplaceAll(text, {{"\r\n", "\n"}})));
    }
    if (options_.input) {
      ABSL_ASSIGN_OR_RETURN(input_, ParseOption("--input", *options_.input));
    }
    if (options_.schema_file) {
      ABSL_ASSIGN_OR_RETURN(const std::string text, ReadText("--schema", *options_.schema_file));
      ABSL_ASSIGN_OR_RETURN(schema_, ParseOption(*options_.schema_file, text));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<AgentRequest> MakeRequest(const BatchItem* item) const {
    const auto fill = [&](const std::string& text) {
      return item != nullptr ? FillPlaceholders(text, *item) : text;
    };
    AgentRequest request{.has_explicit_label = !options_.common.label.empty(),
                         .schema = schema_,
                         .max_steps = options_.max_steps,
                         .once = options_.once,
                         .worktree = options_.worktree,
                         .retry = GetRetryOptions(options_.common)};
    request.kind = options_.kind.value_or(request.kind);
    ABSL_ASSIGN_OR_RETURN(request.files, GetFileDeclarations(options_.common, item));
    ABSL_ASSIGN_OR_RETURN(request.label, fill(options_.common.label));
    ABSL_ASSIGN_OR_RETURN(request.continued_step, fill(options_.continued_step.value_or("")));
    if (!prompt_) {
      ABSL_ASSIGN_OR_RETURN(request.input,
                            item != nullptr ? FillJsonPlaceholders(input_, *item) : input_);
      return request;
    }
    ABSL_ASSIGN_OR_RETURN(const std::string prompt, fill(*prompt_));
    request.input = PromptInput(prompt);
    if (request.label.empty()) request.label = GetDefaultLabel(prompt);
    return request;
  }

  bool IsStdoutTerminal() const {
    return request_.invocation.out.kind == StreamInfo::Kind::kTerminal;
  }

  // An agent's words must not be able to control a terminal.
  std::string FormatJson(std::string json) const {
    return IsStdoutTerminal() ? EscapeControlCharactersInJson(json) : std::move(json);
  }

  // Returns the report, or with --text its answer; or an error with the message to print.
  absl::StatusOr<JsonText> GetOutput(ScriptReply reply) const {
    if (const auto* failure = std::get_if<ErrorReply>(&reply))
      return absl::UnknownError(failure->error);
    JsonText& report = std::get<PassedReply>(reply).output;
    if (report.str() == kResolvedReport) request_.attempt.display.ShowMessage(kResolvedNotice);
    if (!options_.text) return std::move(report);
    const JsonDoc doc = report.Doc();
    if (!doc.root()["answer"].exists())
      return absl::UnknownError("the report has no `answer`; omit --text to see it");
    return JsonText(doc.root()["answer"]);
  }

  absl::StatusOr<int> RunSingle() {
    ABSL_ASSIGN_OR_RETURN(AgentRequest request, MakeRequest(nullptr));
    ABSL_ASSIGN_OR_RETURN(ScriptReply reply,
                          caller_.Call(std::move(request), nullptr, request_.stop));
    absl::StatusOr<JsonText> output = GetOutput(std::move(reply));
    if (!output.ok()) {
      ABSL_RETURN_IF_ERROR(
          client_.Write(STDERR_FILENO, FormatDiagnostic(output.status().message()), request_.stop));
      return 1;
    }
    std::string text;
    if (options_.text && output->str().starts_with('"')) {
      text = output->Doc().root().Str();
      if (IsStdoutTerminal()) text = EscapeControlCharacters(text, "\n\t");
    } else {
      text = FormatJson((*std::move(output)).str());
    }
    if (!text.ends_with('\n')) text += '\n';
    ABSL_RETURN_IF_ERROR(client_.Write(STDOUT_FILENO, text, request_.stop));
    return 0;
  }

  ItemResult FailItem(const BatchItem& item, std::string_view reason) const {
    return {.stdout_text =
                FormatJson(JsonObject().Set("item", item.text).Set("error", reason).Line())};
  }

  absl::StatusOr<ItemResult> RunItem(const BatchItem& item, ActiveBatch& batch, BatchWorker& worker,
                                     const std::stop_token& stop) {
    if (ToUtf8(item.text) != item.text) return InvalidError("the item is not UTF-8");
    ABSL_ASSIGN_OR_RETURN(AgentRequest request, MakeRequest(&item));
    const AgentCaller::Item batch_item{item, batch, worker};
    ABSL_ASSIGN_OR_RETURN(ScriptReply reply, caller_.Call(std::move(request), &batch_item, stop));
    const absl::StatusOr<JsonText> output = GetOutput(std::move(reply));
    if (!output.ok()) return FailItem(item, output.status().message());
    return ItemResult{
        true, FormatJson(JsonObject().Set("item", item.text).Set("output", *output).Line())};
  }

  absl::StatusOr<engines::EngineTraits> GetTraitsOfItems(const AgentRequest& pattern) const {
    // Each item takes its kind from the call that it continues.
    if (options_.continued_step && !options_.kind)
      return engines::EngineTraits{.has_effects = true};
    return request_.attempt.engine_specs.GetTraits(pattern.kind);
  }

  absl::StatusOr<int> RunItems() {
    ABSL_ASSIGN_OR_RETURN(const AgentRequest pattern, MakeRequest(nullptr));
    // Enough columns for any placeholder that a person writes.
    const BatchItem sample{
        .text = "x",
        .columns = std::vector<std::string>(options_.common.batch.column_separator ? 1000 : 0)};
    if (FillJsonPlaceholders(pattern.input, sample).value_or(JsonText()) == pattern.input &&
        !HasPlaceholder(pattern.continued_step, /*has_columns=*/true)) {
      return InvalidError(
          "with --each, put {} where the item goes, in the prompt or in a string of --input");
    }
    ABSL_ASSIGN_OR_RETURN(const engines::EngineTraits traits, GetTraitsOfItems(pattern));
    const std::string identity =
        GetCallIdentity({pattern.kind, pattern.input, "", pattern.max_steps, pattern.schema,
                         absl::StrCat(caller_.scope(), pattern.worktree ? "|worktree" : "",
                                      pattern.continued_step)});
    return RunBatch(request_, client_, options_.common.batch,
                    {.run_item = std::bind_front(&AgentHandler::RunItem, this),
                     .fail_item = std::bind_front(&AgentHandler::FailItem, this),
                     .note = {.pattern = ComputeFingerprint(identity),
                              .label = ToUtf8(pattern.label.empty() ? pattern.kind : pattern.label),
                              .program = pattern.kind},
                     .is_cancellable = !caller_.IsAtMostOnce(pattern, traits),
                     .max_consecutive_failures = kMaxConsecutiveFailures});
  }

  const ClientRequest& request_;
  ClientStub& client_;
  const AgentOptions& options_;
  AgentCaller caller_;
  // Without a prompt, `input_` is the call's input.
  std::optional<std::string> prompt_;
  JsonText input_;
  JsonText schema_;
};

}  // namespace

absl::StatusOr<int> HandleAgent(const ClientRequest& request, ClientStub& client,
                                const AgentOptions& options) {
  return AgentHandler(request, client, options).Run();
}

}  // namespace baton::run
