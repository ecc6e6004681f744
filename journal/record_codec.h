// Encodes the lines of a journal. record_codec.cc also implements record.h, which decodes them.

#ifndef BATON_JOURNAL_RECORD_CODEC_H_
#define BATON_JOURNAL_RECORD_CODEC_H_

#include <string>
#include <string_view>

#include "baton/base/json_doc.h"
#include "baton/journal/entry.h"

namespace baton::journal_internal {

// Allows for a user's value at the limit, the envelope around it, and the lines of other writers.
inline constexpr int kMaxLineDepth = 2 * kMaxJsonDepth;

// Each ends with a newline.
std::string EncodeEntry(const Entry& entry, const LaunchEndRecord& end);
std::string EncodeIntent(const Intent& intent);
std::string EncodeLaunchEnd(const LaunchEndRecord& end);
std::string EncodeSuspension(std::string_view launch_id, const JsonText& resume_token);
std::string EncodeAnnotation(const JsonText& annotation);

}  // namespace baton::journal_internal

#endif  // BATON_JOURNAL_RECORD_CODEC_H_
