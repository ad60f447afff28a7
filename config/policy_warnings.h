// What is valid in a policy, but can't mean what it says.
#pragma once

#include "base/text.h"
#include "base/yaml.h"
#include "eviction/rules/policy.h"

// `root` is the document that the policy was read from, without a problem. Each warning is
// "FILE:LINE: key: what is wrong; the fix". The caller frees.
struct lines policy_warnings(const struct policy *policy, const char *file_name,
                             const struct yaml *root);
