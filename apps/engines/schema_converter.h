#ifndef BATON_APPS_ENGINES_SCHEMA_CONVERTER_H_
#define BATON_APPS_ENGINES_SCHEMA_CONVERTER_H_

#include "baton/base/json_text.h"

namespace baton::engines {

// Rewrites a JSON Schema of draft 2019-09 or 2020-12 in the keywords of draft 7, which is all that
// Claude Code accepts. A keyword with no counterpart, such as `unevaluatedProperties`, is kept, so
// that the schema is rejected and not weakened.
JsonText ConvertToDraft7(JsonView schema);

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_SCHEMA_CONVERTER_H_
