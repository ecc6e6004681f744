#include "baton/apps/engines/agent_state.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::engines {
namespace {

constexpr size_t kMaxTranscriptEntryLength = 4000;

constexpr std::pair<std::string_view, int64_t Usage::*> kCounters[] = {
    {"prompt_tokens", &Usage::prompt_tokens},
    {"completion_tokens", &Usage::completion_tokens},
    {"total_tokens", &Usage::total_tokens},
    {"prompt_cache_hit_tokens", &Usage::prompt_cache_hit_tokens},
    {"prompt_cache_miss_tokens", &Usage::prompt_cache_miss_tokens}};

absl::StatusOr<Conversation> ReadConversation(const std::string& directory,
                                              std::string_view engine_name) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(GetConversationPath(directory)));
  ABSL_ASSIGN_OR_RETURN(const JsonDoc doc, JsonDoc::Parse(text));
  const JsonView json = doc.root();
  if (!json["engine"].Is(engine_name))
    return InvalidError("it belongs to the engine ", json["engine"].Str(), ", not ", engine_name);
  Conversation conversation{json["id"].Str(), {.cost_usd = json["cost_usd"].Double()}, directory};
  for (const auto& [name, counter] : kCounters)
    conversation.usage.*counter = json[name].Int().value_or(0);
  return conversation;
}

// A call that failed before its first request reports none of the earlier usage.
Usage SubtractUsage(Usage total, const Usage& earlier) {
  for (const auto& [name, counter] : kCounters)
    total.*counter = std::max<int64_t>(total.*counter - earlier.*counter, 0);
  if (total.cost_usd)
    total.cost_usd = std::max(*total.cost_usd - earlier.cost_usd.value_or(0), 0.0);
  return total;
}

}  // namespace

Result ToResult(absl::StatusOr<Result> result) {
  if (result.ok()) return *std::move(result);
  return Result::Failed(std::string(result.status().message()), Effect::kNone);
}

absl::StatusOr<AgentState> AgentState::Open(std::string_view engine_name) {
  AgentState state;
  state.engine_name_ = engine_name;
  if (const char* directory = std::getenv(kContinuedDirectoryVariable)) {
    absl::StatusOr<Conversation> conversation = ReadConversation(directory, engine_name);
    ABSL_RETURN_IF_ERROR(AnnotateStatus("cannot continue the conversation", conversation.status()));
    state.continued_ = *std::move(conversation);
  }
  const char* directory = std::getenv(kAgentDirectoryVariable);
  if (directory == nullptr || mkdir(directory, 0700) != 0) return state;
  state.directory_ = directory;
  ABSL_ASSIGN_OR_RETURN(state.transcript_,
                        baton::Open(GetTranscriptPath(directory), O_WRONLY | O_CREAT | O_APPEND));
  return state;
}

void AgentState::AppendTranscript(std::string_view role, std::string_view text) const {
  text = absl::StripAsciiWhitespace(text);
  if (!transcript_.valid() || text.empty()) return;
  const std::string_view shown = TakeFirstChars(text, kMaxTranscriptEntryLength);
  const std::string lines =
      absl::StrReplaceAll(EscapeControlCharacters(shown, "\n\t"), {{"\n", "\n  "}});
  WriteAll(transcript_.get(),
           absl::StrCat(role, ": ", lines, shown.size() < text.size() ? "…\n" : "\n"))
      .IgnoreError();
}

Result AgentState::Finish(Result result, const std::string& conversation_id) const {
  if (result.status == Result::Status::kCompleted && !directory_.empty() &&
      !conversation_id.empty()) {
    JsonObject json;
    json.Set("engine", engine_name_).Set("id", conversation_id);
    const Usage usage = result.usage.value_or(Usage());
    for (const auto& [name, counter] : kCounters) json.Set(name, usage.*counter);
    // Without the file, the host refuses to continue this call.
    WriteFile(GetConversationPath(directory_), json.Set("cost_usd", usage.cost_usd).Line())
        .IgnoreError();
  }
  if (continued_ && result.usage) result.usage = SubtractUsage(*result.usage, continued_->usage);
  return result;
}

}  // namespace baton::engines
