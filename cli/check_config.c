#include "base/text.h"
#include "cli/commands.h"
#include "cli/render.h"
#include "config/policy_file.h"

#include <stdio.h>

bool command_check_config(const struct options *options, struct error *error)
{
    struct policy_file file;
    bool ok = policy_file_load(&file, options->arguments[0], error);
    for (size_t i = 0; i < file.problems.count; i++)
        text_complain("%s", file.problems.items[i]);
    for (size_t i = 0; i < file.warnings.count; i++)
        text_complain("warning: %s", file.warnings.items[i]);
    if (ok && file.blank)
        puts(
            "valid, but empty: it starts evictd with the default policy, and is ignored on reload");
    else if (ok)
        printf("valid: %zu rule%s\n", file.policy.rule_count, plural(file.policy.rule_count));
    if (file.problems.count)
        *error->text = '\0';
    policy_file_free(&file);
    return ok;
}
