// `explain` for people.
#pragma once

#include "cli/phrases.h"
#include "forecast/survey.h"

// The entries of the controller's history that are about the subject's workload or pod.
json_t *explain_history(const struct survey *survey);
void render_explained_history(struct screen *screen, const struct survey *survey);
void render_explanation(struct screen *screen, const struct survey *survey);
