#include "baton/apps/server/tools/result_text.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "baton/apps/server/jobs/log.h"

namespace baton::server {
namespace {

std::string GetText(const Json& object, std::string_view key) {
  const Json& value = Get(object, key);
  return value.is_string() ? std::string(Str(value)) : Dump(value);
}

void AppendLine(std::string& text, std::string_view line) {
  absl::StrAppend(&text, text.empty() || text.ends_with('\n') ? "" : "\n", line);
}

// "Job job_1 failed: exit status 3". It takes the members of GetJobFacts.
std::string DescribeJob(const Json& job) {
  const std::string status = GetText(job, "status");
  std::string text = absl::StrCat("Job ", GetText(job, "job_id"));
  if (Get(job, "terminal") == false) {
    absl::StrAppend(&text, " pending: ", status,
                    job.contains("host") ? " on " + GetText(job, "host") : "");
    return text;
  }
  if (status == "completed") return text + " passed: exit status 0";
  return absl::StrCat(text, status == "lost" ? " unknown: " : " failed: ", GetText(job, "error"));
}

void AppendOutput(std::string& text, const Json& output) {
  for (const std::string_view key :
       {"replayed_from", "replay_hint", "validation", "background_processes", "log_error",
        "output_matched", "log_hint"}) {
    if (output.contains(key)) AppendLine(text, absl::StrCat(key, ": ", GetText(output, key)));
  }
  for (const std::string_view stream : kStreams) {
    const std::string_view head = Str(Get(output, absl::StrCat(stream, "_head")));
    const std::string_view tail = Str(Get(output, absl::StrCat(stream, "_tail")));
    const Json& omitted = Get(output, absl::StrCat(stream, "_omitted_bytes"));
    if (!head.empty()) AppendLine(text, absl::StrCat("[", stream, ", start]\n", head));
    if (tail.empty() && omitted.is_null()) continue;
    AppendLine(text,
               absl::StrCat("[", stream,
                            omitted.is_null() ? "" : ", after " + Dump(omitted) + " bytes cut",
                            "]\n", tail));
  }
}

}  // namespace

std::string FormatCommand(const execution_view::ToolResult& result) {
  const Json& output = result.output;
  const execution_view::Outcome outcome = execution_view::DecideCommand(result);
  std::string text = absl::StrCat(execution_view::OutcomeName(outcome), ": ");
  if (outcome == execution_view::Outcome::kPending) {
    absl::StrAppend(&text, GetText(output, "execution_state"), " as Job ",
                    GetText(output, "job_id"), ". Do not send it again; call observe_jobs with ",
                    Dump(Get(output, "continuation", "arguments")),
                    ". For a prompt or a ready line, add until_output");
  } else {
    text += result.error.value_or("exit status 0");
  }
  AppendOutput(text, output);
  return text;
}

std::string FormatObservation(const Json& output) {
  std::string text;
  for (const Json& item : Get(output, "items")) {
    if (Get(item, "success") != true) {
      AppendLine(text, absl::StrCat("Job ", GetText(item, "job_id"),
                                    " unknown: ", GetText(item, "error")));
      continue;
    }
    const Json& job = Get(item, "output");
    AppendLine(text, DescribeJob(job));
    if (Get(job, "terminal") == false)
      absl::StrAppend(&text, ". For later output only, give after_observation_token ",
                      GetText(job, "observation_token"));
    AppendOutput(text, job);
  }
  if (output.contains("suggested_call"))
    AppendLine(text, "For the other items, call observe_jobs with " +
                         Dump(Get(output, "suggested_call", "arguments")));
  return text;
}

std::string FormatReadiness(const Json& output) {
  std::string text = Get(output, "wait_state") == "ready" ? "ready; observe_jobs gives the output"
                                                          : "the wait reached its deadline";
  for (const Json& job : Get(output, "ready")) AppendLine(text, DescribeJob(job));
  for (const Json& id : Get(output, "pending_job_ids"))
    AppendLine(text, absl::StrCat("Job ", Str(id), " pending"));
  return text;
}

std::string FormatStop(const Json& output) {
  return absl::StrCat(GetText(output, "stop_effect"),
                      Get(output, "background_processes_ended") == true
                          ? ", and its background processes were ended"
                          : "",
                      "\n", DescribeJob(Get(output, "job")));
}

std::string FormatInput(const Json& output) {
  return absl::StrCat("input ", GetText(output, "state"), ": ", GetText(output, "bytes_written"),
                      " bytes written to Job ", GetText(output, "job_id"),
                      Get(output, "state") == "pending"
                          ? ". The rest is queued; send the same call to check on it"
                          : ". observe_jobs gives the output");
}

std::string FormatJobList(const Json& output) {
  std::string text =
      absl::StrCat(GetText(output, "count"), " of ", GetText(output, "matched_count"), " Jobs");
  for (const Json& job : Get(output, "jobs"))
    AppendLine(text, absl::StrCat(DescribeJob(job), "; created ", GetText(job, "created_at"), "; ",
                                  Dump(Get(job, "summary"))));
  return text;
}

std::string FormatLogPage(const Json& output) {
  std::string text = absl::StrCat(
      "[", GetText(output, "stream"), " of Job ", GetText(output, "job_id"), " (",
      GetText(output, "status"), "), from offset ", GetText(output, "offset"), " to next_offset ",
      GetText(output, "next_offset"), " of ", GetText(output, "total_bytes"), " bytes");
  if (Get(output, "dropped_bytes") != 0)
    absl::StrAppend(&text, "; ", GetText(output, "dropped_bytes"), " bytes are no longer stored");
  if (output.contains("log_error")) text += "; " + GetText(output, "log_error");
  text += "]\n";
  if (!output.contains("matches"))
    return text + GetText(output, output.contains("text") ? "text" : "base64");
  const auto append_matches = [&](const Json& matches) {
    if (matches.empty()) AppendLine(text, "no line matches");
    for (const Json& match : matches)
      AppendLine(text,
                 absl::StrCat("offset ", GetText(match, "offset"), ": ", GetText(match, "text")));
  };
  append_matches(output["matches"]);
  if (output.contains("stderr_matches")) {
    AppendLine(text, "[stderr]");
    append_matches(output["stderr_matches"]);
  }
  return text;
}

std::string FormatAsJson(const Json& output) { return Dump(output); }

std::string FormatAttention(const Json& output) {
  std::string text;
  for (const Json& job : Get(output, "job_attention", "ended_unobserved"))
    absl::StrAppend(&text, "\njob_attention: ", DescribeJob(job));
  return text;
}

}  // namespace baton::server
