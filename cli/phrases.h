// What the views of a forecast say of a row. The caller frees each phrase.
#pragma once

#include "cli/render.h"
#include "forecast/forecast.h"

#define PREEMPTED "the DaemonSet controller deletes it at once, whatever evictd's policy"

char *describe_leaving(const struct row *row, mono_t now); // "in 45s", "forced in 9s", "paused"
char *describe_early_replacement(const struct row *row, mono_t now); // NULL without one
char *describe_state(const struct row *row, mono_t now); // "waits for budget web; forced in 9s"
char *describe_landing(const struct row *row, size_t most);
char *describe_landing_briefly(const struct row *row);
char *describe_budget(const struct row *row, mono_t now);
char *describe_dangers(unsigned set); // "DOWNTIME, PENDING", worst first
char *describe_danger(const struct row *row, enum danger danger, mono_t now);

enum colour colour_of_dangers(unsigned set);
void render_impact(struct screen *screen, const struct impact *impact); // one line
void render_notes(struct screen *screen, const struct forecast *forecast);
