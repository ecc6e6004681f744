#include "baton/conformance/test_context.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/string_util.h"

namespace baton::conformance {
namespace {

constexpr size_t kMaxFileSize = 16 << 20;
constexpr size_t kMaxEntryCount = 60;
constexpr size_t kKeptEndLength = 450;

}  // namespace

std::string TestContext::GetPath(std::string_view name) const {
  return absl::StrCat(directory, "/", name);
}

std::string TestContext::ReadText(std::string_view name) const {
  return ReadFile(GetPath(name), kMaxFileSize).value_or("");
}

void TestContext::Log(std::string_view source, std::string_view text) {
  if (IsBlank(text)) return;
  // Before the cut, which could leave half of a token.
  std::string entry = Redact(std::string(absl::StripTrailingAsciiWhitespace(text)));
  if (entry.size() > 2 * kKeptEndLength + 10) {
    entry = absl::StrCat(TakeFirstChars(entry, kKeptEndLength), " … ",
                         TakeLastChars(entry, kKeptEndLength));
  }
  const MutexLock lock(mutex_);
  if (transcript_.size() == kMaxEntryCount) {
    transcript_.erase(transcript_.begin() + kMaxEntryCount / 2);
    transcript_[kMaxEntryCount / 2] = "…";
  }
  transcript_.push_back(absl::StrCat(source, ": ", EscapeControlCharacters(entry)));
}

std::vector<std::string> TestContext::GetTranscript() const {
  const MutexLock lock(mutex_);
  return transcript_;
}

void TestContext::AddSecret(std::string secret) {
  const MutexLock lock(mutex_);
  if (!secret.empty()) secrets_.push_back(std::move(secret));
}

std::string TestContext::Redact(std::string text) const {
  const MutexLock lock(mutex_);
  for (const std::string& secret : secrets_) absl::StrReplaceAll({{secret, "[token]"}}, &text);
  return text;
}

}  // namespace baton::conformance
