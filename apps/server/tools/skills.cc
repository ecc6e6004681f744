#include "baton/apps/server/tools/skills.h"

#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/json_text.h"
#include "baton/base/string_util.h"
#include "yaml-cpp/yaml.h"

namespace baton::server {
namespace {

constexpr size_t kMaxDefinitionBytes = 16 << 20;

// Returns a top-level string of YAML front matter; "" if it is missing or the YAML is malformed.
std::string ReadFrontMatter(std::string_view text, const char* key) {
  text = absl::StripLeadingAsciiWhitespace(StripBom(text));
  if (!text.starts_with("---")) return "";
  try {
    const YAML::Node document = YAML::Load(std::string(text.substr(0, text.find("\n---"))));
    const std::string value = ToUtf8(document[key].as<std::string>(""));
    return std::string(TakeFirstChars(absl::StripAsciiWhitespace(value), 1024));
  } catch (const YAML::Exception&) {
    return "";
  }
}

}  // namespace

std::vector<Skill> FindSkills(const std::string& root) {
  std::vector<Skill> skills;
  for (const std::string_view parent : {".agents/skills", ".claude/skills"}) {
    for (const std::string& name : ListDir(absl::StrCat(root, "/", parent))) {
      const std::string directory = absl::StrCat(parent, "/", name);
      const std::string path = absl::StrCat(root, "/", directory);
      const absl::StatusOr<std::string> text = ReadFile(path + "/SKILL.md", kMaxDefinitionBytes);
      if (!text.ok()) continue;
      Skill& skill =
          skills.emplace_back(Skill{.id = "wc_skill_" + Sha256Hex(directory).substr(0, 22),
                                    .name = ReadFrontMatter(*text, "name"),
                                    .description = ReadFrontMatter(*text, "description"),
                                    .revision = Sha256Hex(*text),
                                    .directory = directory});
      if (skill.name.empty()) skill.name = name;
      for (const std::string& script : ListDir(path + "/scripts")) {
        skill.scripts.push_back("scripts/" + script);
      }
    }
  }
  return skills;
}

}  // namespace baton::server
